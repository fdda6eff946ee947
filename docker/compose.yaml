# docker compose -f docker/compose.yaml up          on every GPU
# docker compose -f docker/compose.yaml up cpu      without one
name: smalti

x-daemon: &daemon
  # Anyone who can reach this port may use the daemon. Before you publish it beyond loopback, put
  # SMALTI_API_KEYS_FILE in the place of SMALTI_ALLOW_ANONYMOUS; docs/installing.md shows how.
  ports: ["127.0.0.1:8770:8770"]
  volumes: ["data:/var/lib/smalti"]
  pull_policy: build
  restart: unless-stopped
  stop_grace_period: 130s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  cuda:
    <<: *daemon
    image: smalti:cuda
    build: { context: .., dockerfile: docker/Dockerfile, target: cuda }
    environment:
      SMALTI_ALLOW_ANONYMOUS: "true"
      SMALTI_DEVICES: cuda # fails without a GPU, where auto would quietly take the CPU
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

  cpu:
    <<: *daemon
    profiles: [cpu]
    image: smalti:cpu
    build: { context: .., dockerfile: docker/Dockerfile, target: cpu }
    environment:
      SMALTI_ALLOW_ANONYMOUS: "true"

volumes:
  data:
