package harness

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

// KeyDir is a directory that keygen wrote.
type KeyDir string

// Keygen writes a new cluster's keys or, given -rotate, the next step of another's.
func Keygen(t testing.TB, flags ...string) KeyDir {
	t.Helper()
	dir := filepath.Join(OpenDir(t, Sandbox(t), "keys"), "keys")
	Invocation{}.OK(t, append([]string{"keygen", "-out", dir}, flags...)...)
	return KeyDir(dir)
}

func (k KeyDir) Path(name string) string { return filepath.Join(string(k), name) }
func (k KeyDir) Token() string           { return strings.TrimSpace(ReadText(k.Path("admin.token"))) }

// WithKeys gives an agent its own copy of the key for its role. Its commands and requests carry the admin token.
func WithKeys(k KeyDir) Option {
	return func(a *Agent) {
		a.Flags = append(a.Flags, "-key-file", filepath.Join(OpenDir(a.T, Sandbox(a.T), "key"), "muster.key"), "-work")
		a.InstallKeys(k)
		a.UseToken(k.Token())
	}
}

// InstallKeys replaces the key file of an agent that was made WithKeys.
func (a *Agent) InstallKeys(k KeyDir) {
	a.T.Helper()
	name := "node.key"
	if slices.Contains(a.Flags, "-server") || slices.Contains(a.Flags, "-dev") {
		name = "server.key"
	}
	Must(a.T, os.WriteFile(a.KeyFile(), []byte(ReadText(k.Path(name))), 0o600))
}

func (a *Agent) KeyFile() string { return a.Flags[slices.Index(a.Flags, "-key-file")+1] }

func (a *Agent) UseToken(token string) {
	a.Header.Set("X-Consul-Token", token)
	a.CLI = a.CLI.WithEnv("MUSTER_TOKEN=" + token)
}

func (a *Agent) HTTPSAddr() string { return net.JoinHostPort(a.Address, "8501") }

// Trust returns the settings of a client that has ca.pem, and expects that name if it is not "".
func (k KeyDir) Trust(name string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ReadText(k.Path("ca.pem"))))
	return &tls.Config{RootCAs: roots, ServerName: name}
}

// GetHTTPS makes a request on a new connection, offering HTTP/2 as browsers do.
func (a *Agent) GetHTTPS(trust *tls.Config, path, token string) Reply {
	transport := &http.Transport{TLSClientConfig: trust.Clone(), ForceAttemptHTTP2: true, DisableKeepAlives: true}
	client := &http.Client{Transport: transport, Timeout: WaitLimit}
	return fetchWith(a.T.Context(), client, http.MethodGet, "https://"+a.HTTPSAddr()+path, "", http.Header{"X-Consul-Token": {token}})
}

// Sending is the header that carries a token, or none for "".
func Sending(secret string) string { return "X-Consul-Token: " + secret }

// NewToken makes a policy and a token, both named for the user.
func (a *Agent) NewToken(user, rules string, flags ...string) (token api.Token) {
	a.T.Helper()
	a.Muster("acl", "policy", "create", "-name", user, "-rules", rules)
	created := a.Muster(append([]string{"acl", "token", "create", "-json", "-user", user, "-policy-name", user}, flags...)...)
	Must(a.T, json.Unmarshal([]byte(created), &token))
	return token
}

func (a *Agent) As(secret string) Invocation { return a.Command("MUSTER_TOKEN=" + secret) }

// StartKeyed returns the client of a keyed server, so that calls cross the network.
func StartKeyed(t *testing.T, options ...Option) (server, client *Agent) {
	t.Helper()
	keys := Keygen(t)
	servers := StartServers(t, 1, WithKeys(keys), WithoutWork, WithFlags("-log-level=trace"))
	return servers[0], StartClient(t, servers, append([]Option{WithKeys(keys), WithFlags("-log-level=trace")}, options...)...)
}
