package dns

import (
	"encoding/hex"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// kind is the label that says what a name in the zone stands for.
type kind string

const (
	kindNode    kind = "node"
	kindService kind = "service"
	kindConnect kind = "connect"
	kindQuery   kind = "query"
	kindAddr    kind = "addr"
)

// peerLabel follows a peer's name, as in NAME.service.PEER.peer.
const peerLabel = "peer"

// maxNameLength is that of a name in text, with its final dot.
const maxNameLength = 254

var hostName = regexp.MustCompile(`^([\w-]{1,63}\.)*[\w-]{1,63}\.?$`)

// subject is what a name in the zone asks about. The zero value is a name that cannot exist.
type subject struct {
	kind       kind
	name       string
	tag        string
	datacenter string
	peer       string
}

// parseName reads the lower-case labels that precede the zone.
func parseName(labels []string) subject {
	if at := len(labels) - 3; at > 0 && labels[at+2] == peerLabel && kind(labels[at]) != kindQuery {
		if s := parseSubject(kind(labels[at]), labels[:at]); s.kind != "" {
			s.peer = labels[at+1]
			return s
		}
	}
	for _, suffix := range []int{1, 2} {
		at := len(labels) - suffix
		if at < 1 {
			break
		}
		s := parseSubject(kind(labels[at]), labels[:at])
		if s.kind == "" && at == 1 && isRFC2782(labels[:2]) { // "service" may be left out
			s = parseSubject(kindService, labels[:2])
		}
		if s.kind != "" {
			s.datacenter = strings.Join(labels[at+1:], "")
			return s
		}
	}
	return subject{}
}

// isBranch reports whether labels only lead to other names, as "service" and "_tcp.service.dc1" do.
func isBranch(labels []string, datacenter string) bool {
	isKind := func(label string) bool {
		return slices.Contains([]kind{kindNode, kindService, kindConnect, kindQuery, kindAddr}, kind(label))
	}
	if last := len(labels) - 1; last >= 0 && labels[last] == datacenter && !isKind(datacenter) {
		labels = labels[:last]
	} else if last >= 0 && labels[last] == peerLabel && (last == 0 || !isKind(labels[last-1])) {
		labels = labels[:max(last-1, 0)]
	}
	switch len(labels) {
	case 0:
		return true
	case 1:
		return isKind(labels[0]) || labels[0][0] == '_'
	}
	return slices.Equal(labels, []string{"_tcp", string(kindService)})
}

func parseSubject(k kind, labels []string) subject {
	switch last := len(labels) - 1; {
	case k == kindNode, k == kindAddr, k == kindQuery:
		return subject{kind: k, name: strings.Join(labels, ".")}
	case k == kindConnect: // as in Consul, a tag is ignored
		return subject{kind: k, name: labels[last]}
	case k != kindService:
		return subject{}
	case !isRFC2782(labels):
		return subject{kind: k, name: labels[last], tag: strings.Join(labels[:last], ".")}
	case labels[1] == "_tcp":
		return subject{kind: k, name: labels[0][1:]}
	default:
		return subject{kind: k, name: labels[0][1:], tag: labels[1][1:]}
	}
}

func isRFC2782(labels []string) bool {
	underscored := func(label string) bool { return len(label) > 1 && label[0] == '_' }
	return len(labels) == 2 && underscored(labels[0]) && underscored(labels[1])
}

// isHostName reports whether name can go in a record. The catalog takes names that cannot.
func isHostName(name string) bool {
	return len(dns.Fqdn(name)) <= maxNameLength && hostName.MatchString(name)
}

// parseIP returns the zero address if text is not an IP address.
func parseIP(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	return ip.Unmap().WithZone("")
}

// parseHexIP returns the zero address if text is not 8 or 32 hexadecimal digits.
func parseHexIP(text string) netip.Addr {
	raw, err := hex.DecodeString(text)
	if err != nil {
		return netip.Addr{}
	}
	ip, _ := netip.AddrFromSlice(raw)
	return ip.Unmap()
}

// parseReverse returns the address whose PTR record has the lower-case name, or the zero address.
func parseReverse(name string) netip.Addr {
	reversed := func(digits, separator string) string {
		labels := strings.Split(digits, ".")
		slices.Reverse(labels)
		return strings.Join(labels, separator)
	}
	if digits, ok := strings.CutSuffix(name, ".in-addr.arpa."); ok && !strings.Contains(digits, ":") {
		return parseIP(reversed(digits, "."))
	}
	if digits, ok := strings.CutSuffix(name, ".ip6.arpa."); ok && strings.Count(digits, ".") == 31 {
		return parseHexIP(reversed(digits, ""))
	}
	return netip.Addr{}
}
