# A database, its migration, an application and a proxy in front. website/tutorial-shop.md applies it twice.

variable "env" { default = "staging" }
variable "http_port" { default = 8080 }
variable "release" { default = "1" }

locals {
  db_address  = { PGHOST = "db", PGUSER = "postgres" }
  db_password = { PGPASSWORD = "${var.env}/db" }
}

fleet "db" {
  name       = "${var.env}-db"
  image      = "postgres:17"
  memory     = "512MiB"
  env_secret = { POSTGRES_PASSWORD = "${var.env}/db" }

  volume "data" { path = "/var/lib/postgresql/data" }

  port "pg" {
    to    = 5432
    allow = ["${var.env}-migrate", "${var.env}-shop"]
  }
  # Over TCP, since the image's first start runs a server that listens only on a socket.
  check "up" {
    command       = ["pg_isready", "-h", "127.0.0.1"]
    restart_after = "1m"
  }
}

job "migrate" {
  name       = "${var.env}-migrate"
  after      = ["${var.env}-db"]
  image      = "postgres:17"
  env        = local.db_address
  env_secret = local.db_password
  command    = ["psql", "-v", "ON_ERROR_STOP=1", "-f", "schema.sql"]

  upstream "db" { service = "${var.env}-db" }

  file "schema.sql" {
    content = <<-SQL
      create table if not exists products (name text primary key, price int);
      insert into products values ('anvil', 90), ('rope', 12) on conflict do nothing;
    SQL
  }
}

# The program serves a page from its home. An init step writes that once, and a sidecar keeps it fresh.
fleet "shop" {
  name       = "${var.env}-shop"
  after      = ["${var.env}-migrate"]
  count      = 2
  image      = "busybox:1.37"
  command    = ["httpd", "-f", "-p", "8080", "-h", "/muster"]
  grace      = "1s"
  env        = local.db_address
  env_secret = local.db_password

  upstream "db" { service = "${var.env}-db" }

  file "render" {
    executable = true
    content    = <<-SH
      #!/bin/sh -e
      echo '${var.env}, release ${var.release}' >/muster/next
      psql -At -F ': ' -c 'select name, price from products order by name' >>/muster/next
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

  port "http" { to = 8080 }
  check "up" { http = "/" }
}

fleet "front" {
  name  = "${var.env}-front"
  after = ["${var.env}-shop"]
  image = "nginx:1.29"

  template "/etc/nginx/conf.d/default.conf" {
    on_change = "SIGHUP"
    content   = <<-NGINX
      upstream shop {
        {{ range service "${var.env}-shop" }}server {{ .Address }}:{{ .Port }};
        {{ else }}server 127.0.0.1:1 down;{{ end }}
      }
      server {
        listen 80;
        location / { proxy_pass http://shop; }
      }
    NGINX
  }
  port "http" {
    static = var.http_port
    to     = 80
  }
  check "up" { http = "/" }
}
