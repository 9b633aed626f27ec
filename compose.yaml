# PostGIS, the daily sync and the server. See docs/deploy.md.
name: postos

x-postos: &postos
  build:
    context: .
    args:
      BASE: ${POSTOS_BASE_IMAGE:-docker.io/library/python:3.12-slim}
  restart: unless-stopped
  init: true
  depends_on:
    database:
      condition: service_healthy
  environment:
    POSTOS_DATABASE_URL: postgresql://postos@database/postos
    # Apart from the URL, so that it needs no escaping.
    PGPASSWORD: &password ${POSTOS_DATABASE_PASSWORD:?choose a password for the database}
    POSTOS_REVIEW_TOKEN: ${POSTOS_REVIEW_TOKEN:-}
  volumes:
    - workspace:/data

services:
  database:
    image: docker.io/postgis/postgis:15-3.4
    restart: unless-stopped
    environment:
      POSTGRES_USER: postos
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image opens only once it has set the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postos]
      interval: 5s
      retries: 24

  sync:
    <<: *postos
    entrypoint: [sh, -c]
    command:
      - while true; do postos sync --with "$$0"; postos prune; sleep 86400; done
      - ${POSTOS_SYNC_WITH:-prices}

  server:
    <<: *postos
    command: [serve, --host, 0.0.0.0, --workers, "2"]
    ports:
      - 127.0.0.1:8000:8000

volumes:
  database:
  workspace:
