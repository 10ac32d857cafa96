// Package ui serves the web UI's files. They hold no data: the page reads that from
// the HTTP API, with its user's token.
//
// The sources are in web, and `make ui` bundles them into dist. That is committed, so
// that building muster needs only Go.
package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed dist
var dist embed.FS

// contentPolicy lets the page load and call only its own agent, and lets no string become markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Routes returns handlers by their patterns, in the syntax of http.ServeMux. If the UI
// is off, its address says how to switch it on.
func Routes(on bool) map[string]http.Handler {
	if !on {
		return map[string]http.Handler{"GET /ui/": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "this agent serves no web UI; start it with -ui", http.StatusNotFound)
		})}
	}
	return map[string]http.Handler{
		"GET /{$}":         http.RedirectHandler("/ui/", http.StatusFound),
		"GET /ui/{$}":      file("index.html", "text/html; charset=utf-8"),
		"GET /ui/app.js":   file("app.js", "text/javascript; charset=utf-8"),
		"GET /ui/app.css":  file("app.css", "text/css; charset=utf-8"),
		"GET /ui/icon.svg": file("icon.svg", "image/svg+xml"),
	}
}

// file has browsers ask each time whether it has changed, so that an upgrade shows at once.
func file(name, contentType string) http.Handler {
	content, err := dist.ReadFile(path.Join("dist", name))
	if err != nil {
		panic(err)
	}
	headers := map[string]string{
		"Content-Type": contentType, "X-Content-Type-Options": "nosniff",
		"Cache-Control": "no-cache", "Etag": fmt.Sprintf(`"%x"`, sha256.Sum256(content)),
		"Content-Security-Policy": contentPolicy, "Referrer-Policy": "no-referrer", "Cross-Origin-Resource-Policy": "same-origin",
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for key, value := range headers {
			w.Header().Set(key, value)
		}
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}
