from dataclasses import replace

import numpy as np
import pytest

from benchmarks.comparison import Comparison, Result
from benchmarks.contenders import OURS, SKLEARN
from benchmarks.datasets import Datasets
from benchmarks.jobs import CPU_JOBS, EXTRA_JOBS, GPU_JOBS
from benchmarks.tasks.models import Fit, FitForMemory, FitFrame, Model, Predict

DATA = Datasets().tangled(1000, 8, queries=2000)
TREE = Model("tree.DecisionTreeClassifier")
FOREST = Model("ensemble.RandomForestClassifier", n_estimators=20)
REGRESSOR = Model("ensemble.RandomForestRegressor", n_estimators=10)
BOOSTED = Model(
    "ensemble.AdaBoostClassifier", estimator=Model(TREE.path, max_depth=2), n_estimators=20
)
VOTING = Model("ensemble.VotingClassifier", estimators=[("a", TREE), ("b", FOREST)], voting="soft")


def result(task, contender, data):
    own, part, share = task.portion(data, contender.share)
    answer = own.conclude(contender, part, own.run(contender, part))
    return Result(contender.name, share=share, scores=task.judge(part)(answer))


@pytest.mark.parametrize(
    ("task", "data"),
    [
        (Fit(TREE, weighted=True), DATA),
        (Fit(FOREST, fewer=5), DATA),
        (Fit(REGRESSOR, fewer=4), Datasets().regression(500, 20, queries=2000)),
        (Fit(BOOSTED, fewer=10), DATA),
        (Fit(VOTING), DATA),
        (FitFrame(FOREST, fewer=10), Datasets().mixed_frame(1000, 8, queries=1000)),
        (Predict(FOREST), DATA),
        (Predict(TREE, row_by_row=True), Datasets().tangled(1000, 8, queries=400)),
    ],
    ids=lambda value: str(value).split()[0],
)
def test_both_libraries_pass_and_one_that_learns_from_a_few_rows_does_not(task, data):
    peer = SKLEARN.on_share(0.1) if isinstance(task, Fit) else SKLEARN
    hasty = replace(data, X=data.X[:30], y=data.y[:30])
    ours, theirs, worse = (
        result(task, OURS, data),
        result(task, peer, data),
        result(task, OURS, hasty),
    )
    assert [Comparison("a/job", "", results=[ours, theirs]).is_good(r) for r in (ours, theirs)] == [
        True,
        True,
    ]
    assert Comparison("a/job", "", results=[worse, theirs]).failed


def test_a_slow_peer_fits_fewer_members_on_every_row():
    task, data, share = Fit(FOREST, fewer=4).portion(DATA, 0.1)
    assert (len(task.run(SKLEARN, data)["model"]), len(data.X), share) == (4, 1000, 0.2)
    assert "slow peers with n_estimators=4" in repr(Fit(FOREST, fewer=4))


def test_a_peer_is_on_a_share_exactly_where_the_job_says_how_many_members_it_fits():
    for job in CPU_JOBS + EXTRA_JOBS + GPU_JOBS:
        if isinstance(job.task, Fit):
            assert any(peer.share < 1 for peer in job.peers) == bool(job.task.fewer), job.name


def test_members_come_from_the_contenders_own_library():
    threaded = VOTING.build(SKLEARN.using(n_jobs=-1))
    assert [type(m).__module__.split(".")[0] for _, m in threaded.estimators] == ["sklearn"] * 2
    assert type(BOOSTED.build(OURS).estimator).__module__.startswith("gpuclassic")


def test_weights_reach_the_fit():
    tree = Fit(TREE, weighted=True).run(SKLEARN, DATA)["model"].tree_
    assert tree.weighted_n_node_samples[0] == pytest.approx(1250, rel=0.05)


def test_predicting_alone_does_not_fit_again():
    predict = Predict(TREE).prepare(SKLEARN, DATA)
    answer = predict(replace(DATA, X=None, y=None, queries=DATA.X))
    np.testing.assert_array_equal(answer["all"], DATA.y)


def test_the_memory_job_reports_the_size_of_the_pickle():
    sizes = [
        result(FitForMemory(FOREST.with_members(count)), SKLEARN, DATA).scores[-1].value
        for count in (10, 20)
    ]
    assert sizes[1] == pytest.approx(2 * sizes[0], rel=0.1)
    assert 0.1 < sizes[0] < 1


def test_the_mixed_frame_has_text_and_gaps():
    frame = Datasets().mixed_frame(1000, 8).X
    text = frame.select_dtypes(exclude="number")
    assert text.nunique().tolist() == [12, 12]
    assert frame.isna().mean().between(0.02, 0.08).all()
