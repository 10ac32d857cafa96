package compose

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/muster-cluster/muster/internal/textfile"
)

// findCalls works out which services call which, and on what ports, since Compose has no need to say.
func (c *converter) findCalls() {
	// The groups are what marks a host, a name, a port, and what shows the name to be a scheme or a login.
	addresses := regexp.MustCompile(`(//|@|host(?:name)?=|server=|-h |-host[ =])?([a-z0-9_][a-z0-9_.-]*)(:\d+\b)?(://|(?::?[^\s/@:,]*)@)?`)
	hostVariable := regexp.MustCompile(`(?i)host|addr|server|(^|_)ur[il]|endpoint|broker|upstream|backend|seed`)
	byHost := map[string][]*service{}
	for _, s := range c.active {
		for _, host := range s.hosts {
			byHost[host] = append(byHost[host], s)
		}
	}
	for _, s := range c.active {
		scan := func(text string, isHost bool) {
			// A login and the host after it each need the "@".
			for _, match := range addresses.FindAllStringSubmatch(strings.ReplaceAll(strings.ToLower(text), "@", "@@"), -1) {
				if match[4] == "" && (isHost || match[1]+match[3] != "") {
					port, _, _ := parseRange(strings.TrimPrefix(match[3], ":"))
					for _, target := range byHost[match[2]] {
						s.call(target, port)
					}
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(s.env)) {
			scan(s.withPort(name), hostVariable.MatchString(name) && !strings.Contains(s.env[name], "/"))
		}
		scan(strings.Join(slices.Concat(s.Entrypoint, s.Command), " "), false)
		for _, config := range s.Configs {
			scan(c.contents[config.Source], false)
		}
		for _, v := range s.Volumes {
			scan(mountedText(v), false)
		}
		for _, name := range s.dependencies() {
			s.call(c.service(name), 0)
		}
		scan(strings.Join(s.healthTest(), " "), false)
	}
}

// withPort returns a variable's value, and for one such as DB_HOST that of DB_PORT after it.
func (s *service) withPort(name string) string {
	if prefix, isHost := strings.CutSuffix(name, "HOST"); isHost && s.env[prefix+"PORT"] != "" {
		return s.env[name] + ":" + s.env[prefix+"PORT"]
	}
	return s.env[name]
}

// mountedText returns the content of a small file that is mounted, since a proxy's configuration names the ports that it calls.
func mountedText(v types.ServiceVolumeConfig) string {
	if info, err := os.Stat(v.Source); v.Type != types.VolumeTypeBind || err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return ""
	}
	text, _ := textfile.Read(v.Source, maxInlineBytes) // it serves only for a guess
	return string(text)
}

// call records a call to a port, or with 0 to one that is not known.
func (s *service) call(target *service, port int) {
	if target == nil || target.isJob() {
		return
	}
	if port != 0 {
		target.calledOn = append(target.calledOn, port)
	}
	if target == s {
		s.callsItself = true
	} else if !slices.Contains(s.calls, target) {
		s.calls, target.callers = append(s.calls, target), append(target.callers, s.Name)
	}
}

// usualPort returns the one on which a well-known image listens, or 0. Compose files seldom give these.
func usualPort(image string) int {
	name := image[strings.LastIndex(image, "/")+1:]
	switch name[:strings.IndexAny(name+":", ":@")] {
	case "postgres", "postgresql", "postgis", "timescaledb", "pgvector":
		return 5432
	case "mysql", "mysql-server", "mariadb", "percona":
		return 3306
	case "redis", "valkey", "redis-stack-server":
		return 6379
	case "mongo", "mongodb":
		return 27017
	case "memcached":
		return 11211
	case "rabbitmq":
		return 5672
	case "nats":
		return 4222
	case "elasticsearch", "opensearch":
		return 9200
	case "azure-sql-edge":
		return 1433
	case "nginx", "httpd":
		return 80
	}
	return 0
}
