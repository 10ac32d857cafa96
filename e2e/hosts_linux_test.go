//go:build root

package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// labMachine is one of the Vagrantfile's machines, as a namespace.
type labMachine struct {
	*host
	name string
	// command is what systemd would run on it.
	command []string
}

var (
	vagrantMachine = regexp.MustCompile(`"((server|client)-\d)" => "([\d.]+)"`)
	unitCommand    = regexp.MustCompile(`(?m)^ +(/usr/local/bin/muster agent .*)$`)
)

// provisionLab runs the provisioning script for each machine, each into a directory of its own.
func provisionLab(t *testing.T, network *lan, keys keyDir) (machines []*labMachine) {
	packaging, err := filepath.Abs(filepath.Join(moduleRoot, "packaging"))
	must(t, err)
	listed := vagrantMachine.FindAllStringSubmatch(readText(filepath.Join(moduleRoot, "Vagrantfile")), -1)
	must(t, equal(len(listed), 4))
	servers := []string{listed[0][3], listed[1][3], listed[2][3]}
	for _, match := range listed {
		name, address, key := match[1], match[3], map[string]string{"server": "server.key", "client": "node.key"}[match[2]]
		uploads, root := openDir(t, sandbox(t), "uploads"), openDir(t, sandbox(t), name)
		for _, file := range []string{musterBinary, filepath.Join(packaging, "muster.service"), keys.path(key)} {
			must(t, os.Symlink(file, filepath.Join(uploads, filepath.Base(file))))
		}
		invocation{Binary: filepath.Join(packaging, "provision.sh"), Env: []string{"DESTDIR=" + root}}.ok(t, append([]string{uploads, name, address}, servers...)...)

		line := unitCommand.FindStringSubmatch(readText(root + "/etc/systemd/system/muster.service"))[1]
		variable, flags, _ := strings.Cut(readText(root+"/etc/muster/agent.env"), "=")
		line = strings.ReplaceAll(" "+strings.Replace(line, "$"+variable, flags, 1), " /", " "+root+"/")
		machines = append(machines, &labMachine{host: network.addHost(address), name: name, command: strings.Fields(line)})
	}
	return machines
}

// boot starts the machines one after another, in a random order.
func boot(t *testing.T, machines []*labMachine) {
	seed, err := strconv.ParseUint(os.Getenv("MUSTER_TEST_SEED"), 10, 64)
	if err != nil {
		seed = mathrand.Uint64()
	}
	t.Logf("MUSTER_TEST_SEED=%d", seed)
	for _, i := range mathrand.New(mathrand.NewPCG(seed, 0)).Perm(len(machines)) {
		m := machines[i]
		running := invocation{Prefix: m.prefix(), Binary: m.command[0]}.start(t, m.command[1:]...)
		eventually(t, m.name+" to run", func() error { return contains(running.log(), "agent is running") })
	}
}

// call makes a request from the machine, and returns the body of a 200.
func (m *labMachine) call(method, url, body, token string) (string, error) {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("X-Consul-Token", token)
	resp, err := (&http.Client{Transport: m.transport(), Timeout: patience}).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return string(data), cmp.Or(err, equal(resp.Status, "200 OK"))
}

const localAgent = "http://127.0.0.1:8500"

func TestFourHostsKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	for mode, keyed := range map[string]bool{"keyed": true, "insecure": false} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			keys, network := keygen(t), newLAN(t)
			wire, machines := network.capture(), provisionLab(t, network, keys)
			secrets := []string{"value-" + rand.Text()}
			for _, m := range machines {
				if secrets = append(secrets, m.name); !keyed {
					at := slices.Index(m.command, "-key-file")
					m.command = slices.Replace(m.command, at, at+2, "-insecure", "-work")
				}
			}
			boot(t, machines)
			server, client := machines[0], machines[3]
			useLab(t, machines, keys, secrets[0])
			if keyed {
				checkExposure(t, server, client, keys)
			}

			// Frames are read in order, so once the marker shows, all before it have been.
			marker := rand.Text()
			must(t, client.inside(func() error {
				conn, err := net.Dial("udp", server.Address+":9")
				if err == nil {
					defer conn.Close()
					_, err = conn.Write([]byte(marker))
				}
				return err
			}))
			eventually(t, "the capture to catch up", func() error { return equal(wire.shows(marker), true) })
			for _, secret := range secrets {
				if shown := wire.shows(secret); shown == keyed {
					t.Errorf("%q is in the clear: %t, want %t", secret, shown, !keyed)
				}
			}
		})
	}
}

// useLab runs a fleet on all the machines, and passes a value among them.
func useLab(t *testing.T, machines []*labMachine, keys keyDir, value string) {
	client := machines[3]
	for _, m := range machines {
		eventually(t, m.name+" to take work", func() error {
			workers, err := client.call(http.MethodGet, localAgent+"/v1/workers", "", keys.token())
			return cmp.Or(err, contains(workers, m.name))
		})
	}
	// A fixed port puts one on each machine.
	cli := invocation{Prefix: client.prefix(), Env: []string{"MUSTER_TOKEN_FILE=" + keys.path("admin.token")}}
	cli.ok(t, "apply", writeWorkload(t, `fleet "web" {
  count   = 4
  command = %s
  port "http" { static = 8080 }
  check "up" { http = "/" }
}`, webStandIn.hcl()))
	_, err := client.call(http.MethodPut, localAgent+"/v1/kv/secret", value, keys.token())
	must(t, err)
	for _, m := range machines {
		got, err := m.call(http.MethodGet, localAgent+"/v1/kv/secret?raw", "", keys.token())
		must(t, cmp.Or(err, equal(got, value)))
		_, err = client.call(http.MethodGet, "http://"+m.Address+":8080/", "", "")
		must(t, err)
	}
}

// checkExposure shows that another machine reaches an agent only over TLS, and only with a token.
func checkExposure(t *testing.T, from, to *labMachine, keys keyDir) {
	for _, port := range []int{8500, 8502, 8600} {
		err := from.inside(func() error {
			_, err := net.Dial("tcp", net.JoinHostPort(to.Address, strconv.Itoa(port)))
			return err
		})
		must(t, contains(fmt.Sprint(err), "connection refused"))
	}
	remote := invocation{Prefix: from.prefix(), Env: []string{"MUSTER_HTTP_ADDR=https://" + to.Address + ":8501", "MUSTER_CACERT=" + keys.path("ca.pem")}}
	must(t, contains(remote.fails(t, "members"), "Permission denied"))
	must(t, contains(remote.withEnv("MUSTER_TOKEN="+keys.token()).ok(t, "members"), from.name, to.name))
}
