queue "live" { guarantee = "70%" }
queue "batch" { guarantee = "30%" } # borrows whatever is idle, and gives it back on demand

job "bake" {
  queue   = "batch"
  count   = 20
  cpu     = 1
  command = ["sleep", "600"]
}
