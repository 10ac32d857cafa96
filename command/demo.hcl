# Change this file and apply it again to see a rollout.

# A small database, whose data outlives its container.
fleet "db" {
  command = [MUSTER, "demo", "db", "$(MUSTER_HOSTPORT_HTTP)"]
  memory  = "64MiB"
  volume "data" { path = "data" }
  constraint "node" { in = ["server-1"] }
  port "http" {}
  check "up" { http = "/health" }
}

# A service that finds the database through the catalog.
fleet "web" {
  count      = 3
  command    = [MUSTER, "demo", "web", "$(MUSTER_HOSTPORT_HTTP)"]
  env        = { GREETING = "Hello" }
  memory     = "64MiB"
  lost_after = "5s"
  port "http" {}
  check "up" { http = "/health" }
  template "db.address" {
    content   = "{{ range service \"db\" }}{{ .Address }}:{{ .Port }}{{ end }}"
    on_change = "none"
  }
}

# Game servers. Two are kept ready, and one that is claimed is never stopped.
fleet "arena" {
  command    = [MUSTER, "demo", "web", "$(MUSTER_HOSTPORT_GAME)"]
  env        = { GREETING = "Welcome to the arena" }
  cpu        = 0.5
  memory     = "64MiB"
  lost_after = "5s"
  port "game" {}
  buffer { ready = 2 }
}

job "primes" {
  count   = 12
  command = [MUSTER, "demo", "shard", "$(MUSTER_INDEX)"]
  memory  = "64MiB"
}

# Batch work with no guarantee. It fills the idle room, and gives that back on demand.
queue "batch" { guarantee = "0%" }

job "render" {
  queue   = "batch"
  count   = 10000
  command = [MUSTER, "demo", "frame", "$(MUSTER_INDEX)"]
  cpu     = 0.5
  memory  = "64MiB"
}
