services:
  app:
    image: ${REGISTRY}/shell:1
    command: [exec sleep 600]
    secrets:
      - password
      - source: token
        target: /etc/token

secrets:
  password:
    file: password.txt
  token:
    environment: TOKEN
