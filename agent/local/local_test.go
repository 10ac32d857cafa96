package local

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/internal/hcl1"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/definition"
)

var admin = acl.Unlimited("", "")

// agent is a state with shorthand for tests.
type agent struct {
	*State
	t *testing.T
}

func files(t *testing.T, text string) (set definition.Set) {
	t.Helper()
	root, err := hcl1.Parse([]byte(text))
	testutil.Must(t, err)
	for _, item := range root.Items {
		testutil.Must(t, set.Add(item))
	}
	return set
}

func open(t *testing.T, cfg Config, text string) agent {
	t.Helper()
	cfg.Logger, cfg.Policy.SidecarPorts = slog.New(slog.DiscardHandler), structs.PortRange{First: 1, Last: 2}
	s, err := Open(cfg, files(t, text), nil)
	testutil.Must(t, err)
	a := agent{s, t}
	t.Cleanup(a.stop)
	return a
}

func (a agent) stop() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	testutil.Must(a.t, a.Run(ended))
}

func (a agent) try(rights *acl.Rights, body string) error {
	a.t.Helper()
	def, err := definition.ParseService([]byte(body))
	testutil.Must(a.t, err)
	return a.RegisterService(rights, def, false)
}

func (a agent) register(format string, args ...any) {
	a.t.Helper()
	testutil.Must(a.t, a.try(admin, fmt.Sprintf(format, args...)))
}

func describe(services []*structs.NodeService, checks []*structs.HealthCheck) string {
	var words []string
	for _, s := range services {
		words = append(words, fmt.Sprint(s.ID, ":", s.Port, strings.Join(s.Tags, "")))
	}
	for _, c := range checks {
		words = append(words, c.CheckID+"="+string(c.Status))
	}
	return strings.Join(words, " ")
}

func (a agent) has(want string) {
	a.t.Helper()
	if got := describe(a.Services(admin), a.Checks(admin)); got != want {
		a.t.Fatalf("the agent has %q, want %q", got, want)
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestACriticalServiceIsDeregisteredAfterAMinuteAtLeast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, Config{}, "")
		const web = `{"Name": "web", "Check": {"ID": "c", "TTL": "10s", "DeregisterCriticalServiceAfter": "1s"}}`
		a.register(web)
		pass(59 * time.Second)
		testutil.Must(t, a.Beat(admin, "c", structs.Warning, ""))
		pass(9 * time.Second)
		a.has("web:0 c=warning")
		pass(30 * time.Second)
		a.register(web)
		pass(30 * time.Second)
		a.has("web:0 c=critical")
		pass(time.Second)
		a.has("")
	})
}

func TestARestartKeepsRegistrationsAndWhatIsLeftOfATTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := Config{Dir: t.TempDir()}
		const file = `service { name = "db" port = 5 }`
		a := open(t, cfg, file)
		a.register(`{"Name": "web", "Check": {"ID": "c", "TTL": "10s", "Status": "passing"}}`)
		a.register(`{"Name": "gone"}`)
		testutil.Must(t, a.DeregisterService(admin, "gone"))
		testutil.Must(t, a.SetMaintenance(admin, "db", true, ""))
		testutil.Must(t, a.Beat(admin, "c", structs.Warning, ""))
		a.stop()

		pass(6 * time.Second)
		a = open(t, cfg, file)
		a.has("db:5 web:0 _service_maintenance:db=critical c=warning")
		pass(4 * time.Second)
		a.has("db:5 web:0 _service_maintenance:db=critical c=critical")
		a.stop()
		open(t, cfg, "").has("web:0 c=critical")
	})
}

func TestReloadReplacesOnlyWhatCameFromFiles(t *testing.T) {
	a := open(t, Config{}, `services = [{ name = "old" }, { name = "db" port = 1 check { id = "c" ttl = "1h" } }]`)
	a.register(`{"Name": "web"}`)
	testutil.Must(t, a.Beat(admin, "c", structs.Passing, ""))
	testutil.Must(t, a.Reload(files(t, `service { name = "db" port = 2 check { id = "c" ttl = "2h" } }`), nil))
	a.has("db:2 web:0 c=passing")
	if err := a.Reload(files(t, `check { name = "x" service_id = "none" ttl = "1h" }`), nil); err == nil {
		t.Error("a check of no service was taken")
	}
	a.has("db:2 web:0 c=passing")
}

func TestScriptsNeedLeave(t *testing.T) {
	const script = `{"Name": "web", "Check": {"ID": "c", "Args": ["/no/such/program"], "Interval": "1h"}}`
	for policy, want := range map[Policy][2]bool{{}: {false, false}, {FileScripts: true}: {true, false}, {Scripts: true}: {true, true}} {
		a := open(t, Config{Policy: policy}, "")
		if got := [2]bool{a.Reload(files(t, `{"service": `+script+`}`), nil) == nil, a.try(admin, script) == nil}; got != want {
			t.Errorf("%+v allows a file and a request: %v, want %v", policy, got, want)
		}
	}
	dir := t.TempDir()
	a := open(t, Config{Dir: dir, Policy: Policy{Scripts: true}}, "")
	a.register(script)
	a.stop()
	if c := open(t, Config{Dir: dir}, "").Checks(admin)[0]; c.Status != structs.Critical || !strings.Contains(c.Output, "Scripts are disabled") {
		t.Errorf("with scripts off again, the check is %+v", c)
	}
}

func TestSidecarsTakeTheLowestFreePortAndKeepIt(t *testing.T) {
	a := open(t, Config{}, "")
	const form = `{"Name": "%s", "Connect": {"SidecarService": {"Check": {"ID": "%[1]s", "AliasService": "%[1]s"}}}}`
	a.register(form, "a")
	a.register(form, "b")
	if err := a.try(admin, fmt.Sprintf(form, "c")); err == nil || !strings.Contains(err.Error(), "no port") {
		t.Errorf("a third got %v", err)
	}
	testutil.Must(t, a.DeregisterService(admin, "a"))
	a.register(form, "b")
	a.register(form, "c")
	a.has("b:0 b-sidecar-proxy:2 c:0 c-sidecar-proxy:1 b=passing c=passing")
}

func TestARingOfAliasesRecovers(t *testing.T) {
	a := open(t, Config{}, "")
	a.register(`{"Name": "a", "Checks": [{"ID": "ab", "AliasService": "b"}]}`)
	a.has("a:0 ab=critical")
	a.register(`{"Name": "b", "Checks": [{"ID": "ba", "AliasService": "a"}, {"ID": "c", "TTL": "1h", "Status": "warning"}]}`)
	a.has("a:0 b:0 ab=warning ba=warning c=warning")
	testutil.Must(t, a.Beat(admin, "c", structs.Passing, ""))
	a.has("a:0 b:0 ab=passing ba=passing c=passing")
}

func TestThresholds(t *testing.T) {
	statuses := map[rune]structs.Health{'p': structs.Passing, 'w': structs.Warning, 'c': structs.Critical}
	for name, tc := range map[string]struct {
		check         definition.Check
		results, want string
	}{
		"none":              {definition.Check{}, "pcwp", "pcwp"},
		"failures in a row": {definition.Check{FailuresBeforeCritical: 3}, "pccpccc", "ppppppc"},
		"a warning first":   {definition.Check{FailuresBeforeWarning: 2, FailuresBeforeCritical: 3}, "pccc", "ppwc"},
		"successes":         {definition.Check{SuccessBeforePassing: 2}, "cpcpp", "ccccp"},
		"no way back":       {definition.Check{SuccessBeforePassing: 2, FailuresBeforeWarning: 1, FailuresBeforeCritical: 3}, "cpc", "ccc"},
	} {
		run, got := streak{Check: &tc.check}, ""
		for _, result := range tc.results {
			run.take(statuses[result])
			got += string(run.status[:1])
		}
		if got != tc.want {
			t.Errorf("%s: %s gives %s, want %s", name, tc.results, got, tc.want)
		}
	}
}

func TestDamagedRegistrationsAreRefusedOrReadTheSame(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path, want := filepath.Join(dir, "registered.db"), &structs.NodeService{ID: "db", Service: "db", Port: 5432}
	use := func(do func(*store, *edit) error) (*edit, error) {
		s, err := openStore(dir)
		if err != nil {
			return nil, err
		}
		defer s.close()
		e := &edit{services: map[string]*service{}, checks: map[string]*check{}}
		return e, do(s, e)
	}
	_, err := use(func(s *store, e *edit) error { e.services["db"] = &service{record: want}; return s.save(e) })
	good, notRead := os.ReadFile(path)
	if err != nil || notRead != nil {
		t.Fatal(err, notRead)
	}
	refused := 0
	for at := range good {
		if good[at] == 0 {
			continue
		}
		bad := bytes.Clone(good)
		bad[at] ^= 0x10
		testutil.Must(t, os.WriteFile(path, bad, 0o600))
		switch e, err := use((*store).load); {
		case err != nil && strings.Contains(err.Error(), path+" cannot be read"):
			refused++
		case err != nil || len(e.services) != 1 || e.services["db"] == nil || !reflect.DeepEqual(e.services["db"].record, want):
			t.Fatalf("altered at %d, it reads differently: %v", at, err)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
