x-text: &text "$${HOME} $$$${HOME} %{if} $$(HOME) $$$$(HOME) \"a\" 'b' \\n\nsecond  \n"

services:
  cache:
    image: ${REGISTRY}/redis:8
    volumes:
      - /data

  worker:
    image: ${REGISTRY}/shell:1
    entrypoint: [sh, -ec]
    command:
      - |
        trap 'echo asked by SIGUSR1; exit' USR1
        until redis-cli -h cache incr starts; do sleep 0.1; done
        {
          printf '%s|' "$$0" "$$TEXT"
          cat /etc/text
          printf '|%s' "$$GREETING" "$$FROM_FILE" "$$(id -u)" "$$PWD" "$$(grep CapBnd /proc/self/status)"
          echo
        } >"/shared/$$(cat /etc/hostname)"
        : >/tmp/ready
        while sleep 0.1; do :; done
      - *text
    environment:
      TEXT: *text
      GREETING:
    env_file: worker.env
    user: web
    working_dir: /work
    cap_drop: [ALL]
    stop_signal: SIGUSR1
    stop_grace_period: 30s
    tmpfs: /work
    volumes:
      - ${SHARED}:/shared
    configs:
      - source: text
        target: /etc/text
    healthcheck:
      test: [CMD, ls, /tmp/ready]
    depends_on: [cache]
    deploy:
      replicas: 2
      resources:
        limits: { cpus: "0.5", memory: 64M }

configs:
  text:
    content: *text
