package compose

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

func isLowerOrDigit(r rune) bool { return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' }

// labelFor returns a DNS label for one of several names. Where two would share one, each that had to change gets a
// suffix that follows from its own name alone.
func labelFor(name string, all []string) string {
	const maxLabel, suffixBytes = 63, 3
	plain := func(name string, most int) string {
		label := strings.Trim(strings.Map(func(r rune) rune {
			if isLowerOrDigit(r) {
				return r
			}
			return '-'
		}, strings.ToLower(name)), "-")
		return cmp.Or(strings.TrimRight(label[:min(len(label), most)], "-"), "unnamed")
	}
	label := plain(name, maxLabel)
	if label == name || !slices.ContainsFunc(all, func(other string) bool { return other != name && plain(other, maxLabel) == label }) {
		return label
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", plain(name, maxLabel-1-2*suffixBytes), sum[:suffixBytes])
}

// nameServices gives each its label, and finds the other names that it answers to under Compose.
func (c *converter) nameServices() {
	names := slices.Collect(maps.Keys(c.services))
	for _, s := range c.active {
		s.label = labelFor(s.Name, names)
		s.keys.take("container_name")
		s.hosts = append(s.hosts, s.Name, s.ContainerName)
		for _, network := range s.Networks {
			if network != nil {
				s.hosts = append(s.hosts, network.Aliases...)
			}
		}
		for _, link := range s.Links {
			name, alias, _ := strings.Cut(link, ":")
			if target := c.service(name); target != nil {
				target.hosts = append(target.hosts, alias)
			}
		}
	}
	for _, s := range c.active {
		s.hosts = slices.Compact(slices.Sorted(slices.Values(structs.Each(s.hosts, strings.ToLower))))
		s.hosts = slices.DeleteFunc(s.hosts, func(host string) bool { return host == "" })
	}
}

// writeUpstreams gives it every name of each service that has a port. Unlike a rewrite of values, that also serves the names within an image.
func (s *service) writeUpstreams() {
	if s.isOnHostNetwork() {
		for _, target := range s.calls {
			s.warn("the name %s does not resolve on the machine's network; give its node's address, or %s.service.consul if the machine resolves that", target.Name, target.label)
		}
		return
	}
	s.paragraph()
	var written []string
	for _, target := range slices.Concat(s.calls, s.all.active) {
		if target.isJob() || len(target.ports) == 0 || target == s && !s.callsItself {
			continue
		}
		for _, host := range target.hosts {
			switch {
			case slices.Contains(written, host):
			case len(written) == structs.MaxUpstreams || !structs.IsUpstreamName(host):
				s.warn("the name %s does not resolve: a container has at most %d upstreams, each named as a host is", host, structs.MaxUpstreams)
			default:
				written = append(written, host)
				s.nest("upstream", host, func(b *block) {
					if host != target.label {
						b.setText("service", target.label)
					}
				})
			}
		}
	}
}

const resolverFile = "/etc/resolv.conf"

func (s *service) writeResolver() {
	if s.isOnHostNetwork() || len(s.DNSSearch)+len(s.DNSOpts) == 0 || s.covering(resolverFile) != "" {
		return
	}
	s.keys.takeEach("dns_search", "dns_opt")
	content := "nameserver 127.0.0.11\n"
	if len(s.DNSSearch) > 0 {
		content += "search " + strings.Join(s.DNSSearch, " ") + "\n"
	}
	if len(s.DNSOpts) > 0 {
		content += "options " + strings.Join(s.DNSOpts, " ") + "\n"
	}
	s.nest("file", resolverFile, func(b *block) { b.setContent(content) })
}
