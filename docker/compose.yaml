# DATA=/path/to/tables RUN_AS="$(id -u):$(id -g)" docker compose -f docker/compose.yaml \
#     run --rm cuda fit forest train.csv --target label -o model.gcm

x-job: &job
  user: ${RUN_AS:-10001:10001}
  read_only: true
  network_mode: none
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes:
    - type: bind
      source: ${DATA:?set DATA to the absolute path of the folder that holds the tables}
      target: /data

services:
  cpu:
    <<: *job
    image: gpuclassic:0.1.0-cpu
    pull_policy: build
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}

  cuda:
    <<: *job
    image: gpuclassic:0.1.0-cuda
    pull_policy: build
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
