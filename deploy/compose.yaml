# Ringfence and PostgreSQL on one Linux machine. Our tests check this file, and have never run it under Docker.
# In your agent's folder, with AGENT_FOLDER, POSTGRES_PASSWORD and RINGFENCE_API_KEY in its .env:
#   docker compose --file path/to/ringfence/deploy/compose.yaml --env-file .env up --build --detach
name: ringfence

services:
  ringfence:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # WebRTC and SIP name their own address and UDP ports to the other side, which a bridge network would hide.
    network_mode: host
    init: true
    restart: unless-stopped
    stop_grace_period: 40s # calls go on for 25 s after SIGTERM
    env_file: ${AGENT_FOLDER:?the full path of the folder that holds your agent}/.env
    environment:
      RINGFENCE_HOST: ${RINGFENCE_HOST:-127.0.0.1} # plain HTTP, for a proxy with TLS on this machine
      RINGFENCE_API_KEY: ${RINGFENCE_API_KEY:?make one with openssl rand -hex 24}
      RINGFENCE_STORE: postgresql://ringfence@127.0.0.1:${POSTGRES_PORT:-5433}/ringfence
      PGPASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
    volumes:
      - ${AGENT_FOLDER}:/app:ro
      - /dev/null:/app/.env:ro # only you can read that file, and `env_file` has passed it on already
      - models:/var/cache/ringfence
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ringfence
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5433}:5432
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ringfence]
      interval: 2s
      retries: 30

volumes:
  models:
  database:
