package config

import (
	"flag"
	"fmt"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/internal/hcl1"
	"github.com/muster-cluster/muster/structs"
)

func (c *Config) declareDNS(fs *flag.FlagSet) {
	fs.Func("recursor", "a DNS server's `address`, for names outside the domain; may be repeated", appendTo(&c.DNS.Recursors))
	fs.StringVar(&c.DNS.AltDomain, "alt-domain", "", "a second DNS `domain` with the same names")
}

func (c *Config) dnsReaders() map[string]reader {
	d := &c.DNS
	return map[string]reader{
		"acl.tokens.dns":                             scalar(into(&d.Token, asIs)),
		"dns_config.node_ttl":                        scalar(into(&d.NodeTTL, parseDuration)),
		"dns_config.service_ttl":                     c.readServiceTTLs,
		"dns_config.only_passing":                    scalar(into(&d.OnlyPassing, parseBool)),
		"dns_config.allow_stale":                     scalar(into(&d.DisableStale, parseOpposite)),
		"dns_config.enable_truncate":                 scalar(into(&d.EnableTruncate, parseBool)),
		"dns_config.udp_answer_limit":                scalar(into(&d.UDPAnswerLimit, parseWhole[int])),
		"dns_config.a_record_limit":                  scalar(into(&d.ARecordLimit, parseWhole[int])),
		"dns_config.disable_compression":             scalar(into(&d.DisableCompression, parseBool)),
		"dns_config.enable_additional_node_meta_txt": scalar(into(&d.DisableNodeMetaTXT, parseOpposite)),
		"dns_config.recursor_timeout":                scalar(into(&d.RecursorTimeout, parseDuration)),
		"dns_config.recursor_strategy":               scalar(into(&d.ShuffleRecursors, parseStrategy)),
		"dns_config.soa.refresh":                     scalar(into(&d.SOA.Refresh, parseWhole[uint32])),
		"dns_config.soa.retry":                       scalar(into(&d.SOA.Retry, parseWhole[uint32])),
		"dns_config.soa.expire":                      scalar(into(&d.SOA.Expire, parseWhole[uint32])),
		"dns_config.soa.min_ttl":                     scalar(into(&d.SOA.MinTTL, parseWhole[uint32])),
	}
}

func (c *Config) readServiceTTLs(v hcl1.Value) error {
	if c.DNS.ServiceTTL == nil {
		c.DNS.ServiceTTL = map[string]time.Duration{}
	}
	blocks, err := v.Objects()
	for _, block := range blocks {
		for _, item := range block.Items {
			if c.DNS.ServiceTTL[item.Key], err = parseDuration(item.Text); err != nil {
				return item.Errorf("dns_config.service_ttl.%s: %v", item.Key, err)
			}
		}
	}
	return err
}

func asIs(text string) (string, error) { return text, nil }

func parseDuration(text string) (time.Duration, error) {
	d, err := structs.ParseDuration(text)
	return d.Std(), err
}

func parseBool(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%q is neither true nor false", text)
	}
	return on, nil
}

func parseOpposite(text string) (bool, error) {
	on, err := parseBool(text)
	return !on, err
}

func parseWhole[N int | uint32](text string) (N, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number from 0 up", text)
	}
	return N(n), nil
}

func parseStrategy(text string) (random bool, _ error) {
	if text != "sequential" && text != "random" {
		return false, fmt.Errorf(`%q is neither "sequential" nor "random"`, text)
	}
	return text == "random", nil
}
