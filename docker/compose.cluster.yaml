# PostgreSQL, three replicas and HAProxy on one host; see docs/scaling.md.
#
#     export POSTGRES_PASSWORD=$(openssl rand -hex 24)     # keep it: the database does
#     docker compose -f docker/compose.cluster.yaml --profile cuda up --build     # or --profile cpu

name: smalti-cluster

x-replica: &replica
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    SMALTI_DATABASE: postgresql://smalti@postgres/smalti
    SMALTI_LISTEN: 0.0.0.0:8770
    # Only this host can reach the proxy. Use api_keys_file before you publish it further.
    SMALTI_ALLOW_ANONYMOUS: "true"
    SMALTI_DATA_DIR: /var/lib/smalti
    SMALTI_DRAIN_DELAY: 3s
    # By itself each would count on most of the GPU and half of the host.
    SMALTI_MAX_DEVICE_MEMORY: 2G
    SMALTI_MAX_MEMORY: 2G
  # More than drain_delay and twice timeout.
  stop_grace_period: 130s
  networks:
    default:
      aliases: [replica]

services:
  cuda:
    <<: *replica
    profiles: [cuda]
    build: { context: .., dockerfile: docker/Dockerfile, target: cuda }
    deploy:
      replicas: 3
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

  cpu:
    <<: *replica
    profiles: [cpu]
    build: { context: .., dockerfile: docker/Dockerfile, target: cpu }
    deploy:
      replicas: 3

  haproxy:
    image: haproxy:2.8-alpine
    restart: unless-stopped
    environment:
      PROXY_LISTEN: :8770
      PROXY_STATUS: :8404
      REPLICA_DNS: 127.0.0.11:53
      REPLICA_NAME: replica:8770
    volumes:
      - ../config/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    ports:
      - 127.0.0.1:8770:8770
      - 127.0.0.1:8404:8404

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: smalti
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=smalti]
      interval: 2s
      retries: 30

volumes:
  postgres:
