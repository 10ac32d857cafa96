package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// keyDir is a directory that keygen wrote.
type keyDir string

// keygen writes a new cluster's keys or, given -rotate, the next step of another's.
func keygen(t testing.TB, flags ...string) keyDir {
	t.Helper()
	dir := filepath.Join(openDir(t, sandbox(t), "keys"), "keys")
	invocation{}.ok(t, append([]string{"keygen", "-out", dir}, flags...)...)
	return keyDir(dir)
}

func (k keyDir) path(name string) string { return filepath.Join(string(k), name) }
func (k keyDir) token() string           { return strings.TrimSpace(readText(k.path("admin.token"))) }

// withKeys gives an agent its own copy of the key for its role. Its commands and requests carry the admin token.
func withKeys(k keyDir) option {
	return func(a *agent) {
		a.Flags = append(a.Flags, "-key-file", filepath.Join(openDir(a.t, sandbox(a.t), "key"), "muster.key"), "-work")
		a.installKeys(k)
		a.useToken(k.token())
	}
}

// installKeys replaces the key file of an agent that was made withKeys.
func (a *agent) installKeys(k keyDir) {
	a.t.Helper()
	name := "node.key"
	if slices.Contains(a.Flags, "-server") || slices.Contains(a.Flags, "-dev") {
		name = "server.key"
	}
	must(a.t, os.WriteFile(a.keyFile(), []byte(readText(k.path(name))), 0o600))
}

func (a *agent) keyFile() string { return a.Flags[slices.Index(a.Flags, "-key-file")+1] }

func (a *agent) useToken(token string) {
	a.Header.Set("X-Consul-Token", token)
	a.CLI = a.CLI.withEnv("MUSTER_TOKEN=" + token)
}

func (a *agent) httpsAddr() string { return net.JoinHostPort(a.Address, "8501") }

// trust returns the settings of a client that has ca.pem, and expects that name if it is not "".
func (k keyDir) trust(name string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(readText(k.path("ca.pem"))))
	return &tls.Config{RootCAs: roots, ServerName: name}
}

// getHTTPS makes a request on a new connection, offering HTTP/2 as browsers do.
func (a *agent) getHTTPS(trust *tls.Config, path, token string) reply {
	req, err := http.NewRequestWithContext(a.t.Context(), http.MethodGet, "https://"+a.httpsAddr()+path, nil)
	if err != nil {
		return reply{Err: err}
	}
	req.Header.Set("X-Consul-Token", token)
	transport := &http.Transport{TLSClientConfig: trust.Clone(), ForceAttemptHTTP2: true, DisableKeepAlives: true}
	resp, err := (&http.Client{Transport: transport, Timeout: waitLimit}).Do(req)
	if err != nil {
		return reply{Err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil {
		err = equal(resp.Status, "200 OK")
	}
	return reply{Status: resp.StatusCode, Header: resp.Header, Body: string(body), Err: err}
}
