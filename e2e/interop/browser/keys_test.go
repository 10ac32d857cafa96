//go:build interop

package browser

import (
	"net/http"
	"net/url"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestBrowserEditsKeysWithoutLosingAWrite(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	const key, flags = "app/a b?#%", "18446744073709551615"
	path := "/v1/kv/" + url.PathEscape(key)
	holds := func(value string) {
		t.Helper()
		Eventually(t, "the key to hold "+value, func() error { return Equal(dev.Get(path+"?raw").Body, value) })
	}
	Must(t, dev.Put(path+"?flags="+flags, "one\r\ntwo").Err)
	Must(t, dev.Put("/v1/kv/app/binary", "\xff\x00").Err)

	b := openUI(dev, t, "kv")
	b.click("a", "app/")
	b.click("a", "binary")
	b.sees(".editor", "not plain text")
	b.click("a", "a b?#%")
	b.sees("textarea", "one\ntwo")
	b.fill("textarea", "één\nthree")
	b.click("button", "Save")
	holds("één\r\nthree")
	Must(t, Contains(dev.Get(path).Body, flags))

	b.sees(".editor header", "12 B")
	b.fill("textarea", "mine")
	Must(t, dev.Put(path, "theirs").Err)
	b.sees(".editor", "Somebody else has changed this key")
	b.sees("textarea", "mine")
	b.click("button", "keep yours")
	b.click("button", "Save")
	holds("mine")

	b.sees(".editor header", "4 B")
	b.click("button", "Delete")
	b.click("dialog button", "Delete")
	b.counts(".folder a", 1)
	Must(t, Equal(dev.Get(path).Status, http.StatusNotFound))

	b.click("button", "New key")
	b.fill("dialog input", "app/binary")
	b.click("dialog button", "Create")
	b.sees("dialog", "exists already")
	b.fill("dialog input", key)
	b.fill("dialog textarea", "anew")
	b.click("dialog button", "Create")
	holds("anew")
}

func TestBrowserKeepsAnEditWhateverHappensToItsKey(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	Must(t, dev.Put("/v1/kv/app/motd", "first").Err)
	b := openUI(dev, t, "kv?key=app/motd")
	b.sees("textarea", "first")
	b.fill("textarea", "mine")

	Must(t, dev.Put("/v1/kv/app/motd", "theirs").Err)
	b.sees("[aria-label=Theirs] textarea", "theirs")
	b.sees("[aria-label=Yours] textarea", "mine")
	b.counts("button.primary:disabled", 1)

	Must(t, dev.Request(http.MethodDelete, "/v1/kv/app/motd", "").Err)
	b.sees(".editor", "Somebody else has deleted this key")
	b.sees("textarea", "mine")
	b.sees("main", "There is no such folder")
	b.click("button", "keep yours")
	b.click("button", "Save")
	Eventually(t, "the edit to be saved", func() error { return dev.HoldsKey("app/motd", "mine") })

	// A refusal is about the text that was sent.
	b.click("button", "New key")
	b.fill("dialog input", "app/motd")
	b.fill("dialog textarea", "long in the writing")
	b.click("dialog button", "Create")
	b.sees("dialog [role=alert]", "exists already")
	b.fill("dialog input", "app/deep/new")
	b.counts("dialog [role=alert]", 0)

	b.clickOutside()
	b.counts("dialog", 0)
	b.click("button", "Finish the new key")
	b.sees("dialog :is(input, textarea)", "app/deep/new", "long in the writing")
	b.click("dialog button", "Create")
	b.sees(".editor h2", "app/deep/new")

	Must(t, dev.Put("/v1/kv/apple", "stays").Err)
	b.visit("kv?in=app/")
	b.sees(".folder", "motd")
	b.click("button", "Delete folder")
	b.sees("dialog", "This deletes 2 keys in app/")
	Must(t, dev.Put("/v1/kv/app/late", "x").Err)
	b.click("dialog button", "Delete 3 keys")
	b.counts("dialog", 0)
	Must(t, Equal(dev.Get("/v1/kv/?keys").Body, `["apple"]`))
	b.visit("kv?key=app/motd")
	b.sees("main", "There is no such folder", "There is no such key")
}
