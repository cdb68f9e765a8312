# Neo4j for rankgrowth, in place of `rankgrowth neo4j up`:
#
#   export NEO4J_URI=bolt://127.0.0.1:7687 NEO4J_PASSWORD=...
#   docker compose up --wait
services:
  neo4j:
    image: neo4j:2026.10.2
    # The image refuses a password with a slash in it, and writes it to the log as it does so.
    entrypoint:
      - tini
      - -g
      - --
      - sh
      - -c
      - |
        case "$$NEO4J_AUTH" in
          */*/*) echo "NEO4J_PASSWORD must not hold a slash" >&2; exit 1 ;;
        esac
        exec "$$@"
      - sh
    command: [/startup/docker-entrypoint.sh, neo4j]
    ports:
      - "127.0.0.1:7474:7474"
      - "127.0.0.1:7687:7687"
    environment:
      NEO4J_AUTH: "neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters, with no slash}"
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 1g
      # Fleet discovery would broadcast on the local network.
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      # Browser calls analytics and crash-report hosts even so, unless it may reach only this server.
      NEO4J_dbms_security_http__static__content__security__policy__header: >-
        default-src 'self'; img-src 'self' data:; font-src 'self' data:;
        style-src 'self' 'unsafe-inline'; base-uri 'none'; object-src 'none';
        frame-ancestors 'none'; connect-src 'self' ws://127.0.0.1:7687 ws://localhost:7687
      # Otherwise Browser adds to a walk, or to the graph's past, every other link among its nodes.
      NEO4J_browser_post__connect__cmd: "config autoComplete: false"
      # As on the local server. The image's own default is Cypher 25.
      NEO4J_db_query_default__language: CYPHER_5
    volumes:
      - data:/data
    healthcheck:
      test: ["CMD", "wget", "--quiet", "--spider", "http://127.0.0.1:7474"]
      interval: 5s
      timeout: 5s
      retries: 5
      start_period: 2m

volumes:
  data:
