# This has not been built or run: the project's tests have no Docker engine.
#
#   docker compose -f deploy/compose.yaml up -d --build
#
# It expects your own MySQL, and a proxy with TLS in front of port 8000. Settings come from the .env in the
# project's root, which user 10001 must be able to read. It is mounted, since `env_file` would expand a `$`.
name: webhook-relay

x-relay: &relay
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  environment:
    RELAY_ENV_FILE: /run/secrets/settings
  secrets: [settings]

x-service: &service
  <<: *relay
  restart: unless-stopped
  stop_grace_period: 90s
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  migrate:
    <<: *relay
    command: webhook-relay migrate

  worker:
    <<: *service
    command: webhook-relay relay_worker
    deploy:
      replicas: 2
    ulimits:
      nofile: 65536

  web:
    <<: *service
    command: gunicorn relayproject.wsgi --bind 0.0.0.0:8000 --workers 2 --threads 8 --preload
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]

  cluster:
    <<: *service
    command: webhook-relay qcluster

secrets:
  settings:
    file: ../.env
