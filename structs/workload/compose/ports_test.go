package compose

import (
	"fmt"
	"strings"
	"testing"
)

// ports gives each as STATIC:TO/PROTOCOL, and then the count of a range.
func (c converted) ports(name string) string {
	var ports []string
	for _, p := range c.specs[name].Template.Ports {
		ports = append(ports, strings.TrimSuffix(fmt.Sprintf("%d:%d/%s*%d", p.Static, p.To, p.Protocol, p.Count), "*0"))
	}
	return strings.Join(ports, " ")
}

func TestPublishedPorts(t *testing.T) {
	got := convertText(t, `services: {web: {image: i, ports: ["8080:80", 90, "53:53/udp", "53:53", "53:54/udp", "7000-7099:6000-6099/udp", "9000-9009:22", "1:1/sctp"]}}`)
	equal(t, got.ports("web"), "8080:80/tcp 0:90/tcp 53:53/udp 7000:6000/udp*100 0:22/tcp")
	got.warns("for 53:54/udp", "not from 9000-9009", "for 1/sctp")
}

func TestACalledPortIsOpenOnlyToTheProject(t *testing.T) {
	got := convert(t, files{"proxy.conf": "proxy_pass http://mounted:81;", "compose.yaml": `
services:
  app:
    image: i
    depends_on: [known, published, unknown]
    command: [run, --queue=queue:5673]
    volumes: ["./proxy.conf:/proxy.conf:ro"]
    environment: {DATABASE: "db://login:1234@db:6543/login", CACHE_HOST: cache, PGHOST: paired, PGPORT: 5433, USER: login}
  known: {image: "example.com/library/redis:8"}
  published: {image: i, ports: ["8080:80"]}
  unknown: {image: i}
  queue: {image: i}
  mounted: {image: i}
  paired: {image: postgres}
  db: {image: i}
  login: {image: i, ports: ["8082:82"]}
  cache: {image: i, expose: ["11211-11212/udp"], scale: 2}
  idle: {image: i, expose: [6379]}
  twin: {image: i, ports: ["5673:1"]}`}.write(t))
	for name, want := range map[string]string{
		"known": "0:6379/tcp", "published": "8080:80/tcp", "unknown": "", "queue": "0:5673/tcp", "mounted": "0:81/tcp",
		"db": "0:6543/tcp", "paired": "0:5433/tcp", "login": "8082:82/tcp", "cache": "", "idle": "0:6379/tcp",
	} {
		equal(t, name+" "+got.ports(name), name+" "+want)
	}
	got.warns("unknown: its port is not known, so app cannot call it", "cache: other services cannot call its UDP ports")
	equal(t, len(got.specs["db"].Template.Ports[0].Allow), len(got.specs))
	equal(t, got.specs["published"].Template.Ports[0].Allow, nil)
}

func TestEveryNameOfAServiceResolves(t *testing.T) {
	got := convertText(t, `
services:
  app: {image: i, links: ["My_DB:store"], dns_search: example.com}
  My_DB: {image: i, expose: [1], container_name: pg, networks: {default: {aliases: [sql]}}}
  outside: {image: i, network_mode: host, depends_on: [app]}`)
	equal(t, got.specs["app"].After, []string{"my-db"})
	equal(t, fmt.Sprint(got.specs["app"].Template.Upstreams), "[{my_db my-db []} {pg my-db []} {sql my-db []} {store my-db []}]")
	equal(t, got.specs["my-db"].Template.Ports[0].Allow, []string{"my-db", "app"})
	equal(t, got.specs["app"].Template.Files[0].Content, "nameserver 127.0.0.11\nsearch example.com\n")
	equal(t, got.specs["outside"].Template.Files, nil)
	got.warns("My_DB: it is named my-db", "outside: the name app does not resolve")
	equal(t, got.dropped(), nil)
}

func TestLabelsAreStableAndDistinct(t *testing.T) {
	long := strings.Repeat("x", 70)
	names, seen := []string{"a-b", "a_b", "A.b", "_", long + "1", long + "2"}, map[string]bool{}
	for _, name := range names {
		label := labelFor(name, names)
		if seen[label] || len(label) > 63 || labelFor(label, nil) != label {
			t.Errorf("%s gets %s", name, label)
		}
		seen[label] = true
	}
	equal(t, labelFor("a-b", names), "a-b")
	equal(t, labelFor("a_b", names), labelFor("a_b", []string{"a_b", "a-b"}))
}
