# A database, its migration, an application and a proxy in front. website/tutorial-shop.md applies it.

fleet "db" {
  image  = "postgres:17"
  memory = "512MiB"
  env    = { POSTGRES_PASSWORD = "change-me" }

  volume "data" { path = "/var/lib/postgresql/data" }

  port "pg" {
    static = 5432
    to     = 5432
  }
  # Over TCP, since the image's first start runs a server that listens only on a socket.
  check "up" {
    command       = ["pg_isready", "-h", "127.0.0.1"]
    restart_after = "1m"
  }
}

job "migrate" {
  after   = ["db"]
  image   = "postgres:17"
  network = "private"
  env     = { PGHOST = "0.db.service.consul", PGUSER = "postgres", PGPASSWORD = "change-me" }
  command = ["psql", "-v", "ON_ERROR_STOP=1", "-f", "schema.sql"]

  file "schema.sql" {
    content = <<-SQL
      create table if not exists products (name text primary key, price int);
      insert into products values ('anvil', 90), ('rope', 12) on conflict do nothing;
    SQL
  }
}

# The program serves a page from its home. An init step writes that once, and a sidecar keeps it fresh.
fleet "shop" {
  after   = ["migrate"]
  image   = "busybox:1.37"
  command = ["httpd", "-f", "-p", "8080", "-h", "/muster"]
  grace   = "1s"
  env     = { PGHOST = "0.db.service.consul", PGUSER = "postgres", PGPASSWORD = "change-me" }

  file "render" {
    executable = true
    content    = <<-SH
      #!/bin/sh -e
      psql -At -F ': ' -c 'select name, price from products order by name' >/muster/next
      mv /muster/next /muster/index.html
    SH
  }
  init "first" {
    image   = "postgres:17"
    command = ["/muster/render"]
  }
  sidecar "refresh" {
    image   = "postgres:17"
    memory  = "64MiB"
    command = ["sh", "-c", "while sleep 1; do /muster/render; done"]
  }
  scratch = ["/var/lib/postgresql/data"] # the sidecar's image declares it

  port "http" {
    static = 8081
    to     = 8080
  }
  check "up" { http = "/" }
}

fleet "front" {
  after = ["shop"]
  image = "nginx:1.29"

  file "/etc/nginx/conf.d/default.conf" {
    content = <<-NGINX
      resolver 127.0.0.11 valid=5s ipv6=off;
      server {
        listen 80;
        set $shop shop.service.consul;
        location / { proxy_pass http://$shop:8081; }
      }
    NGINX
  }
  port "http" {
    static = 8080
    to     = 80
  }
  check "up" { http = "/" }
}
