package harness

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/api"
)

// DemoAddress returns a loopback address that leaves room for two more after it.
func DemoAddress() string {
	octets := netip.MustParseAddr(LoopbackAddress()).As4()
	octets[3] = min(octets[3], 252)
	return netip.AddrFrom4(octets).String()
}

// ExpectServing checks that each container answers at one of the addresses.
func ExpectServing(t *testing.T, addresses []string, containers []api.Container) {
	t.Helper()
	var answers []string
	for _, address := range addresses {
		r := Fetch(t.Context(), http.MethodGet, "http://"+address, "", nil)
		Must(t, r.Err)
		answers = append(answers, r.Body)
	}
	for _, c := range containers {
		Must(t, Contains(strings.Join(answers, "\n"), c.ID))
	}
}

func ProcessesOf(containers []api.Container) map[string]int {
	pids := map[string]int{}
	for _, c := range containers {
		pids[c.ID] = c.Process.PID
	}
	return pids
}

// ResolveSRV follows a name's SRV records to addresses, as a client would.
func ResolveSRV(t *testing.T, a *Agent, network, name string) (addresses []string) {
	t.Helper()
	services, err := a.Dig(network, name, dns.TypeSRV)
	Must(t, err)
	for _, record := range services.Answer {
		srv := record.(*dns.SRV)
		hosts, err := a.Dig(network, srv.Target, dns.TypeA)
		Must(t, err)
		Must(t, Equal(len(hosts.Answer), 1))
		addresses = append(addresses, net.JoinHostPort(hosts.Answer[0].(*dns.A).A.String(), strconv.Itoa(int(srv.Port))))
	}
	slices.Sort(addresses)
	return addresses
}

// Phases counts an application's containers by phase.
func (a *Agent) Phases(application string) map[api.Phase]int {
	containers, _ := a.Containers(application) // a failure counts none
	counts := map[api.Phase]int{}
	for _, c := range containers {
		counts[c.Phase]++
	}
	return counts
}

// WebFleet writes a file for fleet web, whose containers stop at once. more holds further settings.
func WebFleet(t *testing.T, program StandIn, version string, more ...string) string {
	t.Helper()
	settings := strings.Join(more, "\n")
	if !strings.Contains(settings, "port ") {
		settings += "\nport \"http\" {}"
	}
	return WriteWorkload(t, `fleet "web" {
  command        = %s
  env            = { VERSION = %q }
  shutdown_delay = "0s"
  check "up" { http = "/" }
  %s
}`, program.HCL(), version, settings)
}

// Updating is an update block that waits for no uptime.
func Updating(settings ...string) string {
	return "update {\nmin_uptime = \"0s\"\n" + strings.Join(settings, "\n") + "\n}"
}

func RevisionsOf(containers []api.Container) (revisions []int) {
	for _, c := range containers {
		revisions = append(revisions, c.Revision)
	}
	slices.Sort(revisions)
	return revisions
}

// LiveProcesses returns the ID and pid of each live container of the applications.
func (a *Agent) LiveProcesses(applications ...string) (live []string, _ error) {
	list, err := a.Containers("")
	for _, c := range list {
		if slices.Contains(applications, c.Application) && !c.Ended() {
			live = append(live, fmt.Sprint(c.ID, " ", c.Process.PID, " ", c.Phase, " ", c.Draining))
		}
	}
	return live, err
}

const YarnAPI = "/ws/v1/cluster"

var WithHadoop = WithFlags("-hadoop")

// HadoopConfig returns a HADOOP_CONF_DIR for the user of the agent's commands.
func (a *Agent) HadoopConfig() string {
	a.T.Helper()
	dir := filepath.Join(OpenDir(a.T, Sandbox(a.T), "hadoop"), "conf")
	a.Muster("hadoop", "config", "-out", dir)
	return dir
}

// SubmitByREST starts an application whose master is a shell command, and returns its ID. more adds to its launch context.
func (a *Agent) SubmitByREST(command, more string) (id string, _ Reply) {
	a.T.Helper()
	return a.SubmitWithAttempts(`"max-app-attempts": "1"`, command, more)
}

// SubmitWithAttempts is SubmitByREST with other settings for attempts.
func (a *Agent) SubmitWithAttempts(attempts, command, more string) (id string, _ Reply) {
	a.T.Helper()
	var issued struct {
		ID string `json:"application-id"`
	}
	Must(a.T, a.Request(http.MethodPost, YarnAPI+"/apps/new-application", "").Decode(&issued))
	return issued.ID, a.Request(http.MethodPost, YarnAPI+"/apps?user.name=ada", fmt.Sprintf(`{
		"application-id": %q, "application-name": "nap", "application-type": "SHELL", %s,
		"resource": {"memory": 100, "vCores": 1}, "am-container-spec": {"commands": {"command": %q}%s}}`, issued.ID, attempts, command, more))
}

// NameOfApplication returns the name by which muster's commands know one of YARN's IDs.
var NameOfApplication = strings.NewReplacer("application", "app", "_", "-").Replace

func (a *Agent) AwaitLogs(id string, parts ...string) {
	a.T.Helper()
	Eventually(a.T, "the output of "+id, func() error { return Contains(a.Try("logs", NameOfApplication(id)).String(), parts...) })
}
