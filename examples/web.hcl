# Three web servers, in the catalog as the service "web".
#
#   muster apply examples/web.hcl
#   dig @127.0.0.1 -p 8600 web.service.consul SRV
#
# The server is muster's own demo program, so each node needs muster on the system PATH.

fleet "web" {
  count   = 3
  command = ["muster", "demo", "web", "$(MUSTER_HOSTPORT_HTTP)"]
  env     = { GREETING = "Hello" }
  cpu     = 0.1
  memory  = "128MiB"
  tags    = ["traefik.enable=true"]

  port "http" {}

  check "up" {
    port = "http"
    http = "/health"
  }
}
