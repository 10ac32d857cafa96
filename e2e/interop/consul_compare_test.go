//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// realConsul runs the Consul on PATH, which must not call home.
func realConsul(t *testing.T) Invocation {
	t.Helper()
	path, err := exec.LookPath("consul")
	Must(t, err)
	return Invocation{Binary: path, Env: []string{"CHECKPOINT_DISABLE=1"}}
}

// startRealConsul returns a cluster of one, named n1, that takes the harness's requests.
func startRealConsul(t *testing.T) *Agent {
	t.Helper()
	a := NewAgent(t, WithName("n1"))
	a.Process = realConsul(t).Start(t, "agent", "-dev", "-node", a.Name, "-bind", a.Address, "-client", a.Address, "-hcl", "disable_update_check=true")
	return awaitFirstSync(a)
}

func awaitFirstSync(a *Agent) *Agent {
	a.T.Helper()
	a.AwaitBody("/v1/health/service/consul", "consul-network-segment", "lan_ipv4", "serfHealth")
	return a
}

// Each file in testdata/consul is played against a new muster and a new Consul, whose
// answers must agree. A line is a comment, or one of:
//
//	METHOD PATH [BODY]           compare the status, the X-Consul headers and the body
//	refused METHOD PATH [BODY]   both refuse, with whatever status
//	until TEXT METHOD PATH       repeat until the body has TEXT, and then compare
//	save NAME FIELD              keep a dotted field of the last body, for use as $NAME
//	dig NAME TYPE                compare the code and the answers
//
// In a path, + is a space. $self is the agent's address. Indexes, generated IDs and
// the wording of errors are masked, and muster may add fields.
func TestAnswersAsConsulDoes(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/consul/*.txt")
	Must(t, cmp.Or(err, Equal(len(files) > 0, true)))
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			oracle, subject := newPlayer(startRealConsul(t)), newPlayer(awaitFirstSync(StartDev(t, WithName("n1"), WithoutWork)))
			for n, line := range strings.Split(ReadText(file), "\n") {
				if line == "" || line[0] == '#' {
					continue
				}
				for _, difference := range differences("", oracle.play(line), subject.play(line)) {
					t.Errorf("%s:%d: %.120s\n%s", file, n+1, line, difference)
				}
			}
		})
	}
}

// player plays a script against one agent.
type player struct {
	*Agent
	saved map[string]string
	last  any
}

func newPlayer(a *Agent) *player {
	return &player{Agent: a, saved: map[string]string{"self": a.Address}}
}

// play returns what there is to compare, in the types of decoded JSON.
func (p *player) play(line string) any {
	verb, rest, _ := strings.Cut(os.Expand(line, func(name string) string { return p.saved[name] }), " ")
	first, second, _ := strings.Cut(rest, " ")
	switch verb {
	case "save":
		p.saved[first] = fmt.Sprint(fieldAt(p.last, second))
		return nil
	case "dig":
		return p.lookUp(first, second)
	case "refused":
		if r := p.send(rest); r.Status < 400 {
			p.T.Errorf("%s: %s answers %d", line, p.Cmd.Path, r.Status)
		}
		return nil
	case "until":
		Eventually(p.T, line, func() error { return Contains(p.send(second).Body, first) })
		return p.observe(p.send(second))
	}
	return p.observe(p.send(verb + " " + rest))
}

func (p *player) send(line string) Reply {
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	if route, expression, ok := strings.Cut(path, "filter="); ok {
		path = route + "filter=" + url.QueryEscape(strings.ReplaceAll(expression, "+", " "))
	}
	r := p.Request(method, path, body)
	if r.Status == 0 {
		p.T.Fatal(r.Err)
	}
	return r
}

func (p *player) observe(r Reply) any {
	seen := map[string]any{"Status": r.Status}
	decoder := json.NewDecoder(strings.NewReader(r.Body))
	decoder.UseNumber()
	if p.last = r.Body; strings.Contains(r.Header.Get("Content-Type"), "json") && r.Body != "" {
		p.last = nil
		Must(p.T, decoder.Decode(&p.last))
	} else if r.Status >= 400 {
		p.last = "an error"
	}
	for name := range r.Header {
		if name == "X-Cache" || name == "X-Consul-Effective-Consistency" {
			seen[name] = r.Header.Get(name)
		} else if strings.HasPrefix(name, "X-Consul-") {
			seen[name] = r.Header.Get(name) != ""
		}
	}
	seen["Body"] = p.mask("", p.last)
	return seen
}

var anyUUID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// mask hides what differs from run to run. Scripts' own IDs start with zeros.
func (p *player) mask(key string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		masked := map[string]any{}
		for name, field := range v {
			masked[name] = p.mask(name, field)
		}
		return masked
	case []any:
		masked := make([]any, len(v))
		for i, item := range v {
			masked[i] = p.mask("", item)
		}
		if key != "Results" && !strings.HasSuffix(key, "Tags") && !strings.Contains(fmt.Sprint(v), "LockIndex") {
			slices.SortStableFunc(masked, func(a, b any) int { return cmp.Compare(identityOf(a), identityOf(b)) })
		}
		return masked
	case json.Number:
		if key == "CreateIndex" || key == "ModifyIndex" {
			return v != "0"
		}
	case string:
		if key == "What" || key == "Output" || key == "ContentHash" {
			return v != ""
		}
		return anyUUID.ReplaceAllStringFunc(strings.ReplaceAll(v, p.Address, "$self"), p.nameOf)
	}
	return value
}

func (p *player) nameOf(id string) string {
	for name, value := range p.saved {
		if value == id {
			return "$" + name
		}
	}
	if strings.HasPrefix(id, "0000") {
		return id
	}
	return "a UUID"
}

// identityOf orders the items of a list whose order means nothing.
func identityOf(item any) string {
	object, ok := item.(map[string]any)
	if !ok {
		return fmt.Sprint(item)
	}
	var parts []string
	for _, field := range []string{"OpIndex", "Node", "Service", "CheckID", "ServiceID", "Name", "ID"} {
		parts = append(parts, identityOf(object[field]))
	}
	return strings.Join(parts, "|")
}

func fieldAt(value any, path string) any {
	for part := range strings.SplitSeq(path, ".") {
		if i, err := strconv.Atoi(part); err == nil {
			value = value.([]any)[i]
		} else {
			value = value.(map[string]any)[part]
		}
	}
	return value
}

func (p *player) lookUp(name, kind string) any {
	answer, err := p.Dig("tcp", name, dns.StringToType[kind])
	Must(p.T, err)
	records := []any{dns.RcodeToString[answer.Rcode]}
	for _, record := range answer.Answer {
		records = append(records, record.String())
	}
	return p.mask("", records)
}

func differences(at string, consul, muster any) (found []string) {
	wantObject, isObject := consul.(map[string]any)
	gotObject, alsoObject := muster.(map[string]any)
	wantList, isList := consul.([]any)
	gotList, alsoList := muster.([]any)
	switch {
	case isObject && alsoObject:
		for _, key := range slices.Sorted(maps.Keys(wantObject)) {
			if got, ok := gotObject[key]; ok {
				found = append(found, differences(at+"."+key, wantObject[key], got)...)
			} else {
				found = append(found, fmt.Sprintf("%s.%s: muster lacks it", at, key))
			}
		}
		for key := range gotObject {
			if _, ok := wantObject[key]; !ok && key == strings.ToLower(key) { // it is data, and not a field
				found = append(found, fmt.Sprintf("%s.%s: only muster has it", at, key))
			}
		}
	case isList && alsoList && len(wantList) == len(gotList):
		for i := range wantList {
			found = append(found, differences(fmt.Sprintf("%s.%d", at, i), wantList[i], gotList[i])...)
		}
	case Equal(muster, consul) != nil:
		found = append(found, fmt.Sprintf("%s: Consul has %.300v, and muster %.300v", at, fmt.Sprintf("%#v", consul), fmt.Sprintf("%#v", muster)))
	}
	return found
}
