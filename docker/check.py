"""Run the Dockerfile's own commands without a container engine, and then jobs in the result.

bubblewrap gives them an empty root, in which this machine's system folders and this Python stand in
for the base image. A job has a read-only root, an unknown user, no home, no /tmp and no network.
"""

import json
import os
import platform
import re
import shlex
import shutil
import stat
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

CHECKOUT = Path(__file__).resolve().parent.parent
SYSTEM = ["/usr", "/etc", "/bin", "/lib", "/lib64", "/sys", sys.base_prefix]
#: How this machine reaches its package index, which only the build may know.
NETWORK = re.compile(r"PIP_\w+|SSL_CERT_\w+|(https?|no)_proxy", re.IGNORECASE)


@dataclass(frozen=True)
class Image:
    root: Path
    variables: dict[str, str] = field(default_factory=dict)
    folder: str = "/"
    entry: tuple[str, ...] = ()

    def run(self, command, mounts, variables, **options):
        system = [word for path in SYSTEM for word in ("--ro-bind-try", path, path)]
        sandbox = [shutil.which("bwrap"), "--unshare-user", "--unshare-pid", "--die-with-parent"]
        sandbox += [*mounts[:3], *system, "--dev", "/dev", "--proc", "/proc", *mounts[3:]]
        command = [*sandbox, "--chdir", self.folder, *command]
        return subprocess.run(list(map(str, command)), env=variables | self.variables, **options)

    def job(self, data, *arguments, status=0, **variables):
        mounts = ["--ro-bind", self.root, "/", "--bind", data, self.folder]
        mounts += ["--unshare-net", "--uid", 4321, "--gid", 4321]
        done = self.run(
            [*self.entry, *arguments], mounts, variables, capture_output=True, text=True
        )
        if done.returncode != status or "Traceback" in done.stderr or "Warning" in done.stderr:
            sys.exit(f"{arguments} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout


def stages():
    """Each stage's parent and instructions, by name."""
    text = re.sub(r"\\\n|^#.*", "", (CHECKOUT / "docker/Dockerfile").read_text(), flags=re.M)
    text = text.replace("$TARGETARCH", "amd64" if platform.machine() == "x86_64" else "arm64")
    found = re.findall(r"^FROM (\S+) AS (\S+)\n(.*?)(?=^FROM|\Z)", text, re.M | re.S)
    return {
        name: (parent, [line.split(maxsplit=1) for line in body.splitlines() if line])
        for parent, name, body in found
    }


def build(name, root, built):
    """All stages share one root, so a copy between stages only has to build its source."""
    if name in built:
        return built[name]
    if name not in stages():
        return Image(root, {"PATH": f"{sys.base_prefix}/bin:/usr/bin:/bin"})
    parent, instructions = stages()[name]
    image, arguments = build(parent, root, built), {}
    for verb, rest in instructions:
        words = shlex.split(Template(rest).safe_substitute(arguments | image.variables))
        if verb == "ARG":
            arguments |= dict(word.split("=", 1) for word in words)
        elif verb == "ENV":
            added = dict(word.split("=", 1) for word in words)
            image = replace(image, variables=image.variables | added)
        elif verb == "WORKDIR":
            image = replace(image, folder=rest)
            (root / rest[1:]).mkdir(exist_ok=True)
        elif verb == "ENTRYPOINT":
            image = replace(image, entry=tuple(json.loads(rest)))
        elif verb == "COPY" and words[0].startswith("--from="):
            build(words[0].removeprefix("--from="), root, built)
        elif verb == "COPY":
            copy(words[:-1], root / image.folder[1:] / words[-1])
        elif verb == "RUN":
            known = {name: value for name, value in os.environ.items() if NETWORK.fullmatch(name)}
            mounts = ["--bind", root, "/", "--tmpfs", "/tmp"]
            image.run(["/bin/sh", "-c", rest], mounts, known, check=True)
        elif verb not in ("USER", "CMD"):
            sys.exit(f"This check does not know the instruction {verb}.")
    built[name] = image
    return image


def copy(sources, target):
    target.mkdir(exist_ok=True)
    for source in (CHECKOUT / name for name in sources):
        if source.is_dir():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True)
        else:
            shutil.copy(source, target)


def check_cpu(image, data):
    rows = [f"{n % 7},{'abc'[n % 3]},{'yes' if n % 7 > 3 else 'no'}" for n in range(600)]
    (data / "train.csv").write_text("\n".join(["size,kind,label", *rows]))
    fit = ("fit", "forest", "train.csv", "--target", "label", "-o", "model.gcm")
    # Numba then prints the bytecode of each kernel that it has to compile.
    assert not image.job(data, *fit, NUMBA_DUMP_BYTECODE="1")
    image.job(data, "predict", "model.gcm", "train.csv", "-o", "out.csv")
    wanted = ["prediction", *(row.split(",")[-1] for row in rows)]
    assert (data / "out.csv").read_text().split() == wanted
    assert "forest" in image.job(data, "compare")


def check_cuda(image, data):
    """The sandbox has no GPU, whether or not the machine has."""
    image.job(data, "predict", "model.gcm", "train.csv", "-o", "lost.csv", status=4)
    assert not (data / "lost.csv").exists()
    image.job(data, "predict", "model.gcm", "train.csv", "-o", "out.csv", "--device", "cpu")


def main(scratch):
    root, data, built = scratch / "root", scratch / "data", {}
    root.mkdir()
    data.mkdir()
    check_cpu(build("cpu", root, built), data)
    check_cuda(build("cuda", root, built), data)
    assert all(path.lstat().st_mode & stat.S_IROTH for path in (root / "opt").rglob("*"))
    print("The commands of both images work.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
