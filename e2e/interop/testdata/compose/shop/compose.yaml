services:
  shop_db:
    image: ${REGISTRY}/postgres:17
    mem_limit: 256m
    environment:
      POSTGRES_PASSWORD: &password change-me
    volumes:
      - data:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready -h 127.0.0.1 || exit 1

  migrate:
    image: ${REGISTRY}/postgres:17
    command: psql -v ON_ERROR_STOP=1 -f /schema.sql
    environment:
      PGHOST: shop_db
      PGUSER: postgres
      PGPASSWORD: *password
    configs:
      - schema.sql
    depends_on:
      shop_db:
        condition: service_healthy

  built:
    build: .
    restart: always
    depends_on:
      migrate:
        condition: service_completed_successfully

  front:
    image: ${REGISTRY}/nginx:1
    ports:
      - 8080:8000
    configs:
      - source: proxy
        target: /etc/nginx/conf.d/default.conf
    depends_on:
      - built

volumes:
  data:

configs:
  schema.sql:
    file: schema.sql
  proxy:
    content: |
      server {
        listen 8000;
        location / { proxy_pass http://built:80; }
      }
