datacenter = "dc1"
data_dir = "/opt/consul"
client_addr = "127.0.0.1"
ui_config{
  enabled = true
}
server = true
bind_addr = "127.0.0.1"
bootstrap_expect=3
retry_join = ["127.0.0.2", "127.0.0.3:8301"]
performance { raft_multiplier = 1 }
telemetry { prometheus_retention_time = "24h", disable_hostname = true }
log_level = "INFO"
enable_syslog = true
log_rotate_max_files = 3
leave_on_terminate = false
skip_leave_on_interrupt = true
rejoin_after_leave = true
disable_update_check = true
disable_remote_exec = true
enable_local_script_checks = true
primary_datacenter = "dc1"
raft_protocol = 3
node_meta { rack = "r1" }
addresses { http = "127.0.0.1", dns = "127.0.0.1" }
ports { grpc = 8502, dns = 8600, https = -1, serf_wan = -1 }
connect { enabled = false }
acl { enabled = false }
autopilot { cleanup_dead_servers = true }
limits { http_max_conns_per_client = 1000 }
recursors = ["127.0.0.53"]
dns_config { allow_stale = true, max_stale = "87600h", node_ttl = "10s", service_ttl { "*" = "5s" }, enable_truncate = true, only_passing = true, use_cache = true, udp_answer_limit = 3, a_record_limit=0, soa { min_ttl = 5 } }
reconnect_timeout = "8h"
translate_wan_addrs = false
advertise_addr_wan = "127.0.0.1"
check_update_interval = "5m"
disable_host_node_id = true
encrypt = ""
verify_incoming = false
watches = []
