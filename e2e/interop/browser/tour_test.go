//go:build interop

package browser

import (
	"cmp"
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/structs"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each page, in each theme and at each width")

// looksScript lists what is out of view, and text that has too little contrast.
//
//go:embed testdata/looks.js
var looksScript string

// looksRight checks the present page in both themes, on a laptop and on a phone.
func (b *tab) looksRight(name string) {
	b.t.Helper()
	for _, width := range []int{390, 1366} {
		Must(b.t, b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: 800, DeviceScaleFactor: 1}))
		for _, theme := range []string{"dark", "light"} {
			Eventually(b.t, fmt.Sprintf("%s to look right in the %s theme at %d pixels", name, theme, width), func() error {
				faults, err := b.eval(looksScript, theme)
				return cmp.Or(err, Equal(faults, ""))
			})
			if *screenshots != "" {
				picture, err := b.page.Screenshot(true, nil)
				Must(b.t, err)
				Must(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, theme)), picture, 0o644))
			}
		}
	}
}

const tourWorkload = `
queue %[1]q {}
fleet %[1]q {
	queue = %[1]q
	count = 2
	cpu = 1.25
	command = %[2]s
	port "http" {}
}
fleet "db" {
	cpu = 0.125
	command = %[2]s
	env_secret = { PASSWORD = "shop/db" }
	volume "data" { path = "data" }
	sidecar "ship" { command = %[5]s }
}
fleet "arena" {
	sdk = "agones"
	command = %[6]s
	port "http" {}
	health { failures = 20 }
	buffer {
		ready = 1
		min = 2
		max = 9
	}
}
job "fetch" {
	parameters = { DAY = "monday" }
	command = %[3]s
}
job "clean" {
	after = ["fetch"]
	command = %[3]s
}
job "train" {
	after = ["fetch", "db"]
	retries = 0
	command = %[4]s
}
job "publish" {
	after = ["clean", "train", "fetch"]
	command = %[3]s
}`

// meshWorkload is never placed, so it needs no root.
const meshWorkload = `
fleet "vault" {
	count = 0
	command = ["true"]
	port "api" { allow = ["shop"] }
}
fleet "shop" {
	count = 0
	command = ["true"]
	upstream "vault" {}
}
fleet "stranger" {
	count = 0
	command = ["true"]
	upstream "vault" {}
}`

// The names are as long as they may be.
func TestBrowserShowsEveryPageOverHTTPS(t *testing.T) {
	t.Parallel()
	keys, long, longer := Keygen(t), strings.Repeat("long", 15), strings.Repeat("longer", 20)
	node := StartServers(t, 1, InRegion("eu"), WithKeys(keys), WithName("n"+long), WithFlags("-ui"))[0]
	node.Muster("secret", "put", "shop/db", "hunter2")
	node.Muster("secret", "put", longer, "hunter2")
	node.Muster("apply", WriteWorkload(t, tourWorkload, long, IdleStandIn.HCL("serving", longer), EchoStandIn.HCL(), FlakyStandIn.HCL("0"),
		IdleStandIn.HCL("shipping"), WitnessStandIn.HCL("ready")))
	node.Muster("apply", "-detach", WriteWorkload(t, "%s", meshWorkload))
	node.Muster("apply", "-detach", WriteWorkload(t, `fleet "crash" { command = %s }`, dyingStandIn.HCL()))
	node.Claim("arena", api.ClaimRequest{})
	run := strings.TrimSpace(node.Muster("submit", "fetch", "DAY=friday"))
	Must(t, node.Put("/v1/agent/check/register", `{"Name": "fan", "TTL": "1h", "Status": "passing"}`).Err)
	node.RegisterChecked(longer, longer, structs.Critical)
	Must(t, node.Put("/v1/kv/"+longer+"/"+longer, longer).Err)
	node.As(node.NewToken("mallory", `node_prefix "" { policy = "read" }`).SecretID).Fails(t, "stop", "db")
	abroad := StartServers(t, 1, InRegion("us"), WithKeys(Keygen(t)), WithoutWork)[0]
	Peer(node, abroad)
	abroad.RegisterChecked("far", "billing", structs.Passing)
	abroad.Muster("peering", "export", "billing", "eu")
	node.Muster("peering", "export", longer, "us")
	node.Muster("peering", "generate-token", "asia")
	db, wide := node.AwaitReady("db", 1)[0].ID, node.AwaitReady(long, 2)[0].ID

	b := openOverTLS(node, t, keys, "")
	b.sees("h1", "Sign in")
	b.looksRight("sign-in")
	b.signIn(keys.Token())
	for _, page := range []struct {
		name, view, selector string
		shows                []string
	}{
		{"overview", "", "main", []string{"1 held", "None to spare", "2 nodes", "it is so"}},
		{"work", "work", "table", []string{long, "publish"}},
		{"fleet", "work/" + long, "table", []string{wide}},
		{"logs", "work/" + long + "?tab=logs", "[role=log] > div:has(time)", []string{"serving"}},
		{"events", "work/arena?tab=events", "table", []string{"created"}},
		{"revisions", "work/" + long + "?tab=revisions", "table", []string{"current"}},
		{"settings", "work/arena?tab=settings", "main", []string{"1 unclaimed, at least 2 in all, at most 9 in all"}},
		{"runs", "work/fetch?tab=runs", "table", []string{run, "DAY=friday", "failed"}},
		{"pipeline", "work/" + run + "?tab=pipeline", ".pipeline", []string{"succeeded", "failed", "pending", "not a step"}},
		{"results", "work/" + run + "?tab=results", "table", []string{"succeeded"}},
		{"container", "containers/" + wide, "main", []string{"1.25 cores", "serving"}},
		{"sidecar", "containers/" + db + "?task=ship", "[role=log]", []string{"shipping"}},
		{"queues", "queues", "[aria-label=" + long + "]", []string{"2.5 cores used"}},
		{"services", "services", "table", []string{long, longer}},
		{"service", "services/" + longer, "table", []string{"it is so", "recorded ", " ago"}},
		{"callers", "services/vault?tab=callers", "[aria-label=Callers] tr:has(.bad), [aria-label=Intentions] tr:has(.good)", []string{"stranger", "shop"}},
		{"nodes", "nodes", "table", []string{node.Name, longer}},
		{"node", "nodes/" + node.Name, "table", []string{wide}},
		{"checks", "nodes/" + node.Name + "?tab=checks", "table", []string{"fan", "recorded "}},
		{"peers", "peers", "table", []string{"active", "billing", longer, "asia", "pending", "nobody has used its token yet"}},
		{"volumes", "volumes", "table", []string{"db/0/data", node.Name, db}},
		{"fleet-volumes", "work/db?tab=volumes", "table", []string{"db/0/data"}},
		{"keys", "kv?key=" + longer + "/" + longer, "textarea", []string{longer}},
		{"secrets", "secrets", "table", []string{"shop/db", "encrypted"}},
		{"usage", "usage?by=application", "table", []string{"Core hours reserved", long, "db"}},
		{"graphs", "work/arena?tab=graphs", ".graphs", []string{"CPU", "Memory", "2 ready", "1 claimed", "0 restarts in all"}},
		{"restarts", "work/crash?tab=graphs", "[aria-label=Restarts]:has(path.column)", []string{"in all"}},
		{"audit", "audit", "table", []string{"secret put", "shop/db", "mallory", "denied"}},
	} {
		b.visit(page.view)
		b.sees(page.selector, page.shows...)
		b.looksRight(page.name)
		b.counts(".stacked, .outage", 0) // a laptop has room for the columns
		if text, err := b.textOf("body"); err != nil || strings.Contains(text, "hunter2") {
			t.Errorf("%s shows a secret's value, or cannot be read: %v", page.name, err)
		}
	}

	b.fill("input[name=user]", "mallory")
	b.press(input.Enter)
	b.sees("tbody", "stop", "denied")
	b.counts("tbody .good", 0)
	b.visit("usage?from=2001-01-01")
	b.sees("main", "they do not go back to 2001-01-01")

	b.visit("work/fetch?tab=pipeline")
	b.sees(".pipeline", "publish")
	b.counts(".pipeline path", 6)
	layers, err := b.eval(`() => Object.values(Object.groupBy(document.querySelectorAll(".pipeline a"), a => a.offsetTop))
		.map(row => row.map(a => a.firstChild.innerText).sort().join(" ")).join(" > ")`)
	Must(t, cmp.Or(err, Equal(layers, "db fetch > clean train > publish")))

	b.visit("work/arena")
	b.sees("h1", "arena")
	b.click("button", "Stop")
	b.sees("dialog", "1 container is held")
	b.looksRight("stop")
	b.click("dialog button", "Cancel")
	b.visit("kv?key=" + longer + "/" + longer)
	b.fill("textarea:not([readonly])", "mine")
	Must(t, node.Put("/v1/kv/"+longer+"/"+longer, "theirs").Err)
	b.sees("[aria-label=Theirs] textarea", "theirs")
	b.looksRight("conflict")
	b.click("button", "Discard")
	b.press(input.Slash)
	b.fill("dialog input", "long")
	b.sees("dialog", "service", "fleet", "container")
	b.looksRight("search")
}
