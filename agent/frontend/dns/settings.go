package dns

import (
	"cmp"
	"maps"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/structs"
)

// Settings are Consul's dns_config, recursors and alt_domain. The zero value gives Consul's defaults.
type Settings struct {
	// Token, which is acl.tokens.dns, gives lookups their rights. Without one they are anonymous.
	Token string
	// NodeTTL is the TTL of node, address and NS records.
	NodeTTL time.Duration
	// ServiceTTL gives TTLs by service name. A key that ends in "*" is a prefix; a
	// whole name wins over a prefix, and a longer prefix over a shorter one.
	ServiceTTL map[string]time.Duration
	// OnlyPassing also leaves out the instances that have a warning.
	OnlyPassing bool

	// DisableStale, which is allow_stale = false, lets no other server answer for a silent leader.
	DisableStale bool
	// EnableTruncate sets the TC flag on a UDP reply from which answers were dropped.
	EnableTruncate bool
	// UDPAnswerLimit bounds the answers to a UDP client that takes only 512 bytes. The default is 3.
	UDPAnswerLimit int
	// ARecordLimit, if set, bounds the addresses given for a service, over TCP too.
	ARecordLimit       int
	DisableCompression bool
	// DisableNodeMetaTXT, which is enable_additional_node_meta_txt = false, serves
	// node metadata only to those who ask for it.
	DisableNodeMetaTXT bool
	SOA                SOA
	// AltDomain is a second zone with the same names.
	AltDomain string

	// Recursors resolve names outside the zone. Each is a host, with a port unless that is 53.
	Recursors []string
	// RecursorTimeout is how long each has to answer. The default is 2 s.
	RecursorTimeout time.Duration
	// ShuffleRecursors, which is recursor_strategy = "random", tries them in a random order.
	ShuffleRecursors bool
}

// SOA holds the zone's timers, in seconds.
type SOA struct {
	Refresh, Retry, Expire uint32
	// MinTTL is how long resolvers remember that a name or a type is absent.
	MinTTL uint32
}

// Validate refuses, under its name in a config file, a setting that cannot work.
func (s Settings) Validate() error {
	durations := map[string]time.Duration{"node_ttl": s.NodeTTL, "recursor_timeout": s.RecursorTimeout}
	for name, ttl := range s.ServiceTTL {
		durations["service_ttl."+name] = ttl
	}
	for _, name := range slices.Sorted(maps.Keys(durations)) {
		if d := durations[name]; d < 0 || d > math.MaxInt32*time.Second {
			return structs.Errorf(structs.Invalid, "dns_config.%s is %s; give a duration from 0 to 68 years", name, d)
		}
	}
	switch {
	case s.UDPAnswerLimit < 0:
		return structs.Errorf(structs.Invalid, "dns_config.udp_answer_limit is %d; give 1 or more", s.UDPAnswerLimit)
	case s.ARecordLimit < 0:
		return structs.Errorf(structs.Invalid, "dns_config.a_record_limit is %d; give 1 or more, or 0 for no limit", s.ARecordLimit)
	case s.AltDomain != "" && !isHostName(s.AltDomain):
		return structs.Errorf(structs.Invalid, `alt_domain %q is not a DNS name; give one such as "cluster.internal"`, s.AltDomain)
	}
	for _, recursor := range s.Recursors {
		if !isHostAndPort(withPort(recursor)) {
			return structs.Errorf(structs.Invalid, `recursor %q is not an address; give one such as "10.0.0.2" or "10.0.0.2:5353"`, recursor)
		}
	}
	return nil
}

func isHostAndPort(address string) bool {
	host, port, _ := net.SplitHostPort(address) // both are empty if it fails
	_, notIP := netip.ParseAddr(host)
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0 && (notIP == nil || isHostName(host))
}

func withPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), "53")
}

// withDefaults returns a copy that shares nothing with s, in the form in which queries use it.
func (s Settings) withDefaults() *Settings {
	s.UDPAnswerLimit = cmp.Or(s.UDPAnswerLimit, 3)
	s.RecursorTimeout = cmp.Or(s.RecursorTimeout, 2*time.Second)
	s.SOA.Refresh = cmp.Or(s.SOA.Refresh, 3600)
	s.SOA.Retry = cmp.Or(s.SOA.Retry, 600)
	s.SOA.Expire = cmp.Or(s.SOA.Expire, 86400)
	if s.AltDomain != "" {
		s.AltDomain = dns.CanonicalName(s.AltDomain)
	}
	ttls := make(map[string]time.Duration, len(s.ServiceTTL))
	for name, ttl := range s.ServiceTTL {
		ttls[structs.Fold(name)] = ttl
	}
	s.ServiceTTL, s.Recursors = ttls, slices.Clone(s.Recursors)
	for i, recursor := range s.Recursors {
		s.Recursors[i] = withPort(recursor)
	}
	return &s
}

func (s Settings) ttlOf(service string) time.Duration {
	ttl, found := s.ServiceTTL[service]
	for end := len(service); !found && end >= 0 && len(s.ServiceTTL) > 0; end-- {
		ttl, found = s.ServiceTTL[service[:end]+"*"]
	}
	return ttl
}
