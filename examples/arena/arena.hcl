fleet "arena" {
  sdk             = "carrier"
  command         = ["arena-server"]
  env             = { MAP = "dust", ARENA_VERSION = "1" }
  readiness_gates = ["loaded"]
  deletable_gates = ["retired"] # the game sets this when it is done, and is then replaced
  claim_ttl       = "1h"
  shutdown_delay  = "0s" # nobody looks for a game that has retired
  port "game" { protocol = "udp" }
  buffer { # keep 2 unclaimed and ready
    ready = 2
    max   = 10
  }
}
