# Every setting, once.
fleet "web" {
  queue          = "live"
  count          = 3
  command        = ["httpd", "-p", "$(MUSTER_ADDRESS):$(MUSTER_PORT_HTTP)"]
  env            = { GREETING = "grüß dich", VERSION = 1.10, DEBUG = true }
  cpu            = 0.25
  memory         = "64MiB"
  tags           = ["traefik.enable=true"]
  meta           = { "team-name" = "edge" }
  service_port   = "http"
  shutdown_delay = "0s"
  grace          = "1m30s"
  lost_after     = "2m"
  labels         = { "example.com/team" = "edge" }

  update {
    strategy    = "canary"
    surge       = 2
    unavailable = "10%"
    canaries    = 1
    min_uptime  = "5s"
    deadline    = "0s"
  }

  port "http" {}
  port "game" {
    protocol = "udp"
    static   = 7777
  }

  check "up" {
    port     = "http"
    http     = "/health"
    interval = "500ms"
    timeout  = "1s"
    failures = 3
  }
  check "open" {
    port = "http"
    tcp  = true
  }
}

job "bake" {
  command = ["sh", "-c", <<-END
    echo $${HOME}
    curl -w %%{http_code}
  END
  ]
}
