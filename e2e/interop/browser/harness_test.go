//go:build interop

package browser

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// tab is a page in headless Chromium. Its test fails if a script throws, or breaks the content policy.
type tab struct {
	t    *testing.T
	page *rod.Page
}

var devToolsURL = regexp.MustCompile(`DevTools listening on (ws://\S+)\n`)

// startBrowser runs the Chromium that is on PATH, so that the library never downloads one.
func startBrowser(t *testing.T, more ...string) *rod.Browser {
	t.Helper()
	binary, err := exec.LookPath("chromium")
	Must(t, err)
	home := OpenDir(t, Sandbox(t), "browser")
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--remote-debugging-port=0", "--user-data-dir=" + home,
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	chromium := Invocation{Binary: binary, Env: []string{"HOME=" + home}}.Start(t, append(flags, more...)...)
	var match []string
	Eventually(t, "Chromium to listen", func() error {
		if match = devToolsURL.FindStringSubmatch(chromium.Log()); match == nil {
			return fmt.Errorf("it has said: %s", chromium.Log())
		}
		return nil
	})
	browser := rod.New().Context(t.Context()).ControlURL(match[1])
	Must(t, browser.Connect())
	return browser
}

// openUI opens a view, such as "work/web", in a new browser.
func openUI(a *Agent, t *testing.T, view string) *tab {
	t.Helper()
	return openTab(a, t, startBrowser(t), view)
}

// openOverTLS opens the UI on a keyed agent's HTTPS port. The browser trusts one key, which has been checked against ca.pem.
func openOverTLS(a *Agent, t *testing.T, keys KeyDir, view string) *tab {
	t.Helper()
	conn, err := tls.Dial("tcp", a.HTTPSAddr(), keys.Trust(""))
	Must(t, err)
	defer conn.Close()
	pin := sha256.Sum256(conn.ConnectionState().PeerCertificates[0].RawSubjectPublicKeyInfo)
	browser := startBrowser(t, "--ignore-certificate-errors-spki-list="+base64.StdEncoding.EncodeToString(pin[:]))
	return openAt(t, browser, "https://"+a.HTTPSAddr(), view)
}

func openTab(a *Agent, t *testing.T, browser *rod.Browser, view string) *tab {
	t.Helper()
	return openAt(t, browser, "http://"+a.HTTPAddr(), view)
}

func openAt(t *testing.T, browser *rod.Browser, origin, view string) *tab {
	t.Helper()
	page, err := browser.Page(proto.TargetCreateTarget{})
	Must(t, err)
	b := &tab{t: t, page: page}
	listen := page.EachEvent(func(e *proto.RuntimeExceptionThrown) {
		t.Errorf("a script threw: %s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
	}, func(e *proto.LogEntryAdded) {
		if e.Entry.Source == proto.LogLogEntrySourceSecurity {
			t.Errorf("the browser refused something: %s", e.Entry.Text)
		}
	})
	var listening sync.WaitGroup
	listening.Go(listen)
	t.Cleanup(listening.Wait)
	Must(t, page.Timeout(WaitLimit).Navigate(origin+"/ui/#/"+view))
	return b
}

// visit goes to a view as a link would. Navigate would abort the requests that the page has in flight.
func (b *tab) visit(view string) {
	b.t.Helper()
	_, err := b.eval(`view => location.hash = "/" + view`, view)
	Must(b.t, err)
}

// eval runs a function in the page, and returns its result as text.
func (b *tab) eval(function string, args ...any) (string, error) {
	result, err := b.page.Timeout(WaitLimit).Eval(function, args...)
	if err != nil {
		return "", err
	}
	return result.Value.String(), nil
}

// textOf returns what a person reads in all the elements that match.
func (b *tab) textOf(selector string) (string, error) {
	return b.eval(`s => [...document.querySelectorAll(s)].map(e => e.matches("textarea, input") ? e.value : e.innerText).join("\n")`, selector)
}

// sees waits until the elements that match hold each of the parts.
func (b *tab) sees(selector string, parts ...string) {
	b.t.Helper()
	Eventually(b.t, fmt.Sprintf("%s to show %q", selector, parts), func() error {
		text, err := b.textOf(selector)
		if err != nil {
			return err
		}
		return Contains(text, parts...)
	})
}

// counts waits until just so many elements match.
func (b *tab) counts(selector string, want int) {
	b.t.Helper()
	Eventually(b.t, fmt.Sprintf("%d of %s", want, selector), func() error {
		got, err := b.eval(`s => document.querySelectorAll(s).length`, selector)
		if err != nil {
			return err
		}
		return Equal(got, fmt.Sprint(want))
	})
}

// disables waits until just these buttons of the page's own are disabled with a reason.
func (b *tab) disables(labels ...string) {
	b.t.Helper()
	Eventually(b.t, fmt.Sprintf("%q to be disabled", labels), func() error {
		got, err := b.textOf("main button:disabled[title*='Permission denied']")
		return cmp.Or(err, Equal(got, strings.Join(labels, "\n")))
	})
}

func (b *tab) clickOutside() {
	b.t.Helper()
	Must(b.t, b.page.Mouse.MoveTo(proto.Point{X: 3, Y: 3}))
	Must(b.t, b.page.Mouse.Click(proto.InputMouseButtonLeft, 1))
}

// click presses the mouse on the element that matches and has this label, once it is enabled.
func (b *tab) click(selector, label string) {
	b.t.Helper()
	element, err := b.page.Timeout(WaitLimit).ElementR(selector, `^\s*`+regexp.QuoteMeta(label)+`\s*$`)
	if err == nil {
		err = element.WaitEnabled() // before the mouse is aimed, since a dialog grows as it fills
	}
	if err == nil {
		err = element.Click(proto.InputMouseButtonLeft, 1)
	}
	if err != nil {
		text, _ := b.textOf("body") // it only adds to the complaint
		b.t.Fatalf("click %s %q: %v; the page says:\n%s", selector, label, err, text)
	}
}

// fill types over what a field holds.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	field, err := b.page.Timeout(WaitLimit).Element(selector)
	Must(b.t, err)
	Must(b.t, field.SelectAllText())
	Must(b.t, field.Input(text))
}

func (b *tab) press(keys ...input.Key) {
	b.t.Helper()
	Must(b.t, b.page.Keyboard.Type(keys...))
}

func (b *tab) signIn(token string) {
	b.t.Helper()
	b.fill("input[type=password]", token)
	b.click("button", "Sign in")
}

// markPage returns a check that the page has not been loaded again since.
func (b *tab) markPage() (unreloaded func()) {
	b.t.Helper()
	_, err := b.eval(`() => window.marked = true`)
	Must(b.t, err)
	return func() {
		b.t.Helper()
		marked, err := b.eval(`() => window.marked`)
		Must(b.t, err)
		Must(b.t, Equal(marked, "true"))
	}
}
