package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/internal/hcl1"
	"github.com/muster-cluster/muster/structs"
)

// verdict says why one of Consul's settings cannot just be ignored, or returns "" if it can.
type verdict func(*Config, hcl1.Value) string

// foreignSetting is a setting of Consul's that muster lacks.
type foreignSetting struct {
	key, file string
	value     hcl1.Value
	verdict   verdict
}

// consulOnly has the settings that exist only in Consul. The names in a string are separated by spaces.
var consulOnly = verdicts(map[string]verdict{
	`addresses.grpc_tls acl.disabled_ttl ui_config.hcp_enabled enable_xds_load_balancing disable_kv_key_validation
	acl.down_policy acl.enable_token_persistence acl.enable_token_replication acl.policy_ttl acl.role_ttl acl.token_ttl
	acl_down_policy acl_ttl acl_datacenter acl_enforce_version_8 enable_acl_replication
	advertise_addr_wan advertise_addr_wan_ipv4 advertise_addr_wan_ipv6 advertise_addr_ipv4 advertise_addr_ipv6
	advertise_reconnect_timeout audit auto_reload_config cache check_output_max_size check_update_interval connect
	default_query_time max_query_time disable_anonymous_signature disable_coordinates disable_host_node_id
	disable_http_unprintable_char_filter disable_keyring_file disable_remote_exec disable_update_check
	discard_check_output discovery_max_stale dns_config.cache_max_age dns_config.max_stale dns_config.prefer_namespace dns_config.use_cache
	enable_agent_tls_for_checks enable_central_service_config enable_debug enable_syslog syslog_facility experiments
	gossip_lan gossip_wan http_config.max_header_bytes http_config.use_cache license_path limits locality
	log_file log_rotate_bytes log_rotate_duration log_rotate_max_files peering performance pid_file
	ports.serf_wan ports.grpc_tls ports.expose_min_port ports.expose_max_port ports.proxy_min_port ports.proxy_max_port
	protocol raft_protocol raft_boltdb raft_logstore raft_prevote_disabled reconnect_timeout reconnect_timeout_wan
	rejoin_after_leave reporting retry_max retry_max_wan retry_interval_wan rpc serf_wan serf_wan_allowed_cidrs
	server_name server_rejoin_age_max session_ttl_min skip_leave_on_interrupt telemetry
	ui_config.content_path ui_config.dashboard_url_templates ui_config.dir ui_config.metrics_provider
	ui_config.metrics_provider_files ui_config.metrics_provider_options_json ui_config.metrics_proxy
	ui_content_path ui_dir unix_sockets use_streaming_backend xds
	autopilot.last_contact_threshold autopilot.max_trailing_logs autopilot.min_quorum autopilot.server_stabilization_time
	autopilot.disable_upgrade_migration autopilot.redundancy_zone_tag autopilot.upgrade_version_tag`: harmless,

	`encrypt encrypt_verify_incoming encrypt_verify_outgoing tls auto_encrypt auto_config ca_file ca_path cert_file
	tls_min_version tls_cipher_suites tls_prefer_server_cipher_suites verify_incoming_rpc verify_outgoing
	verify_server_hostname verify_incoming verify_incoming_https acl.enabled
	acl.tokens.agent acl.tokens.agent_master acl.tokens.agent_recovery acl.tokens.master acl.tokens.initial_management
	acl.tokens.replication acl.tokens.config_file_service_registration
	acl_agent_token acl_agent_master_token acl_master_token acl_replication_token`: needsKey,

	"acl.default_policy acl_default_policy": func(c *Config, v hcl1.Value) string {
		if v.Text != "deny" {
			return ""
		}
		return needsKey(c, v)
	},
	"primary_datacenter": func(c *Config, v hcl1.Value) string {
		if structs.Fold(v.Text) == structs.Fold(c.Datacenter) {
			return ""
		}
		return unlessOff(oneDatacenter)(c, v)
	},
	"autopilot.cleanup_dead_servers": func(_ *Config, v hcl1.Value) string {
		if v.Text == "false" {
			return "muster always takes the vote from a dead server once it has been replaced"
		}
		return ""
	},
	"leave_on_terminate": func(c *Config, v hcl1.Value) string {
		if c.Server && v.Text == "true" {
			return "a server keeps its vote when it is stopped; run `muster leave` to remove it"
		}
		return ""
	},
	"serf_lan": func(c *Config, v hcl1.Value) string {
		if address, err := parseAddress(v.Text); v.Text == "" || err == nil && address == c.Bind {
			return ""
		}
		return "gossip listens on bind_addr"
	},
	"partition": func(_ *Config, v hcl1.Value) string {
		if err := (structs.Tenancy{Partition: v.Text}).Validate(); err != nil {
			return err.Error()
		}
		return ""
	},

	"retry_join_wan start_join_wan primary_gateways translate_wan_addrs": unlessOff(oneDatacenter),
	"segment segments":               unlessOff("muster has one gossip pool"),
	"read_replica non_voting_server": unlessOff("every server gets a vote"),
	"watches":                        unlessOff("the agent runs no handlers; run `muster watch` as a service of its own"),
	"config_entries cloud":           unlessOff("muster has no service mesh and no link to a cloud"),
	"node_id":                        unlessOff("a node's ID is made once and kept in its data directory"),
	"tagged_addresses":               unlessOff("a node's addresses follow from bind_addr and advertise_addr"),
	"http_config.response_headers":   unlessOff("muster adds no headers; put a proxy in front of it"),

	`serf_lan_allowed_cidrs http_config.block_endpoints http_config.allow_write_http_from
	acl.enable_key_list_policy acl_enable_key_list_policy`: unlessOff("muster would not enforce it; limit access with a key and policies"),
})

const oneDatacenter = "muster serves one datacenter"

func verdicts(groups map[string]verdict) map[string]verdict {
	byKey := map[string]verdict{}
	for keys, verdict := range groups {
		for key := range strings.FieldsSeq(keys) {
			byKey[key] = verdict
		}
	}
	return byKey
}

func harmless(*Config, hcl1.Value) string { return "" }

func needsKey(c *Config, v hcl1.Value) string {
	if c.Keyed() {
		return ""
	}
	return unlessOff("muster gets encryption and access control from one key, and would run open without it; "+
		"run `muster keygen` and set key_file")(c, v)
}

func unlessOff(reason string) verdict {
	return func(_ *Config, v hcl1.Value) string {
		if isOff(v) {
			return ""
		}
		return reason
	}
}

func isOff(v hcl1.Value) bool {
	return (v.Text == "" || v.Text == "false") && !slices.ContainsFunc(v.Items, func(item hcl1.Value) bool { return !isOff(item) })
}

// judgeConsulSettings warns once of each that can be ignored, and fails for any other.
func (l *loader) judgeConsulSettings() error {
	warned := map[string]bool{}
	for _, s := range l.foreign {
		if reason := s.verdict(l.Config, s.value); reason != "" {
			return fmt.Errorf("%s:%d: Consul's setting %q cannot be honoured: %s. Remove it to go on", s.file, s.value.Line, s.key, reason)
		}
		if !warned[s.key] {
			warned[s.key] = true
			l.Warnings = append(l.Warnings, fmt.Sprintf("%s:%d: Consul's setting %s has no effect in muster", s.file, s.value.Line, s.key))
		}
	}
	for _, address := range l.RetryJoin {
		if strings.Contains(address, "provider=") {
			return fmt.Errorf("retry_join asks a cloud provider for the servers, which muster does not do; list their addresses, or a DNS name that has them all")
		}
	}
	return nil
}
