# One match, with a container for the game and one for each seat. See docs/docker.md.
#
#   docker compose up                           Factory Commons
#   docker compose --profile fruit-market up    Fruit Market
#   docker compose --profile arena up           An arena of two nodes on PostgreSQL
#   docker compose --profile uploads up         An arena of one node that runs uploaded bots
#
# To play your own bot, put it in ./bots and change one seat's line to
#
#   command: cogmatch bot /bots/mybot.py
name: cogmatch

x-container: &container
  image: cogmatch:local
  pull_policy: never
  init: true
  # Docker's default. Without it, Podman kills a container at once, before it has saved anything.
  stop_grace_period: 10s
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-game: &game
  <<: *container
  depends_on:
    setup: {condition: service_completed_successfully}
  ports: ["127.0.0.1:${COGMATCH_PORT:-8080}:8080"]
  volumes: [./out:/out:z]
  healthcheck:
    test: [CMD, cogmatch, health]
    interval: 1s
    timeout: 5s
    retries: 60

x-outputs: &outputs
  COGAME_RESULTS_URI: /out/results.json
  COGAME_SAVE_REPLAY_URI: /out/replay.json

x-seat: &seat
  <<: *container
  volumes: ["./bots:/bots:ro,z"]

# The profile "" is active unless --profile or COMPOSE_PROFILES is set.
x-factory-seat: &factory-seat
  <<: *seat
  profiles: ["", factory-commons]
  depends_on:
    factory-commons: {condition: service_healthy}

x-market-seat: &market-seat
  <<: *seat
  profiles: [fruit-market]
  depends_on:
    fruit-market: {condition: service_healthy}

x-node: &node
  <<: *container
  profiles: [arena]
  build: {context: ., args: {EXTRAS: "arena,llm"}}
  pull_policy: build
  restart: unless-stopped
  depends_on:
    database: {condition: service_healthy}
  networks: [arena, database]
  environment:
    COGMATCH_DATABASE: postgresql://postgres@database:5432/postgres
    COGMATCH_ADMIN_TOKEN: ${COGMATCH_ADMIN_TOKEN:-}

networks:
  arena: {}
  database: {internal: true}

volumes:
  database: {}
  uploads: {}

services:
  # Builds the image, and makes ./out writable by the game's user: Docker creates a missing directory as root.
  setup:
    <<: *container
    profiles: ["", factory-commons, fruit-market]
    build: .
    pull_policy: build
    user: root
    cap_add: [FOWNER]
    network_mode: none
    volumes: [./out:/out:z]
    command: chmod a+rwx /out

  factory-commons:
    <<: *game
    profiles: ["", factory-commons]
    command: cogmatch host factory-commons
    environment:
      <<: *outputs
      # The default tokens are public, so each slot also accepts only its own service's address.
      COGMATCH_SEAT_HOSTS: bolt cotter ratchet
      COGMATCH_TOKENS: >-
        ${TOKEN_0:-local-0}
        ${TOKEN_1:-local-1}
        ${TOKEN_2:-local-2}
  bolt:
    <<: *factory-seat
    command: cogmatch bot steward
    environment:
      COWORLD_PLAYER_WS_URL: ws://factory-commons:8080/player?slot=0&token=${TOKEN_0:-local-0}
  cotter:
    <<: *factory-seat
    command: cogmatch bot steward
    environment:
      COWORLD_PLAYER_WS_URL: ws://factory-commons:8080/player?slot=1&token=${TOKEN_1:-local-1}
  ratchet:
    <<: *factory-seat
    command: cogmatch bot freerider
    environment:
      COWORLD_PLAYER_WS_URL: ws://factory-commons:8080/player?slot=2&token=${TOKEN_2:-local-2}

  fruit-market:
    <<: *game
    profiles: [fruit-market]
    command: cogmatch host fruit-market
    environment:
      <<: *outputs
      COGMATCH_SEAT_HOSTS: ash bram cedar dune elm fern gale holt
      COGMATCH_TOKENS: >-
        ${TOKEN_0:-local-0}
        ${TOKEN_1:-local-1}
        ${TOKEN_2:-local-2}
        ${TOKEN_3:-local-3}
        ${TOKEN_4:-local-4}
        ${TOKEN_5:-local-5}
        ${TOKEN_6:-local-6}
        ${TOKEN_7:-local-7}
  ash:
    <<: *market-seat
    command: cogmatch bot hauler
    environment:
      COWORLD_PLAYER_WS_URL: ws://fruit-market:8080/player?slot=0&token=${TOKEN_0:-local-0}
  bram:
    <<: *market-seat
    command: cogmatch bot hauler
    environment:
      COWORLD_PLAYER_WS_URL: ws://fruit-market:8080/player?slot=1&token=${TOKEN_1:-local-1}
  cedar:
    <<: *market-seat
    command: cogmatch bot hauler
    environment:
      COWORLD_PLAYER_WS_URL: ws://fruit-market:8080/player?slot=2&token=${TOKEN_2:-local-2}
  dune:
    <<: *market-seat
    command: cogmatch bot hauler
    environment:
      COWORLD_PLAYER_WS_URL: ws://fruit-market:8080/player?slot=3&token=${TOKEN_3:-local-3}
  elm:
    <<: *market-seat
    command: cogmatch bot mirror
    environment:
      COWORLD_PLAYER_WS_URL: ws://fruit-market:8080/player?slot=4&token=${TOKEN_4:-local-4}
  fern:
    <<: *market-seat
    command: cogmatch bot mirror
    environment:
      COWORLD_PLAYER_WS_URL: ws://fruit-market:8080/player?slot=5&token=${TOKEN_5:-local-5}
  gale:
    <<: *market-seat
    command: cogmatch bot homesteader
    environment:
      COWORLD_PLAYER_WS_URL: ws://fruit-market:8080/player?slot=6&token=${TOKEN_6:-local-6}
  holt:
    <<: *market-seat
    command: cogmatch bot homesteader
    environment:
      COWORLD_PLAYER_WS_URL: ws://fruit-market:8080/player?slot=7&token=${TOKEN_7:-local-7}

  # It needs no password, because only the nodes are on its network.
  database:
    profiles: [arena]
    image: cogmatch-database:local
    build: docker/database
    pull_policy: build
    restart: unless-stopped
    stop_grace_period: 1m
    environment: {POSTGRES_HOST_AUTH_METHOD: trust}
    networks: [database]
    volumes: [database:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 1s
      retries: 600  # Allows for an upgrade.
  node-1:
    <<: *node
    image: cogmatch-node-1:local
    command: cogmatch serve --host 0.0.0.0 --port 8081 --public-url http://127.0.0.1:8081
    ports: ["127.0.0.1:8081:8081"]
    healthcheck: {test: [CMD, cogmatch, health, --port=8081], interval: 10s}
  node-2:
    <<: *node
    image: cogmatch-node-2:local
    command: cogmatch serve --host 0.0.0.0 --port 8082 --public-url http://127.0.0.1:8082
    ports: ["127.0.0.1:8082:8082"]
    healthcheck: {test: [CMD, cogmatch, health, --port=8082], interval: 10s}

  # See docs/uploads.md.
  uploads:
    <<: *container
    profiles: [uploads]
    image: cogmatch-uploads:local
    build: {context: ., target: uploads, args: {EXTRAS: "arena,llm", BOT_PACKAGES: "${BOT_PACKAGES:-}"}}
    pull_policy: build
    restart: unless-stopped
    # The default profiles and the masks on /proc stop bubblewrap from creating a sandbox.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=unconfined
      - ${UNMASK_OPTION:-systempaths=unconfined}  # Podman needs unmask=ALL.
    pids_limit: 16384
    command: cogmatch serve --uploads --host 0.0.0.0 --port 8083
    environment:
      COGMATCH_ADMIN_TOKEN: ${COGMATCH_ADMIN_TOKEN:-}
    ports: ["127.0.0.1:8083:8083"]
    volumes: [uploads:/home/cogmatch]
    healthcheck: {test: [CMD, cogmatch, health, --port=8083], interval: 10s}
