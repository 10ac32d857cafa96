# A service that runs outside muster, in the catalog for as long as this agent has the file.
#
#   muster agent -dev -config-dir examples/services
#   dig @127.0.0.1 -p 8600 primary.db.service.consul SRV

service {
  name = "db"
  port = 5432
  tags = ["primary"]

  check {
    tcp      = "127.0.0.1:5432"
    interval = "5s"
  }
}
