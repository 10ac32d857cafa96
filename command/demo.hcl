# Change this file and apply it again to see a rollout.

fleet "web" {
  count      = 3
  command    = [MUSTER, "demo", "web", "$(MUSTER_HOSTPORT_HTTP)"]
  env        = { GREETING = "Hello" }
  memory     = "64MiB"
  lost_after = "5s"
  port "http" {}
  check "up" { http = "/health" }
}

job "primes" {
  count   = 12
  command = [MUSTER, "demo", "shard", "$(MUSTER_INDEX)"]
  memory  = "64MiB"
}
