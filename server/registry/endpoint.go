package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/muster-cluster/muster/internal/download"
	"github.com/muster-cluster/muster/structs"
)

const (
	// mirrorTimeout leaves time to ask the registry itself when its mirror is down.
	mirrorTimeout = 8 * time.Second
	maxRedirects  = 10
)

var base = transport.NewUserAgent(encrypted{download.Transport{Base: remote.DefaultTransport, Stall: download.DefaultStall}}, "muster/"+structs.Version)

// endpoint is a repository at one registry or mirror.
//
// It has a client of its own, since the library's refuses a token service or a store at a private address, and hides Retry-After.
type endpoint struct {
	name.Repository
	isMirror bool
	// It logs in with login if that is set, or else with helper if that is.
	login  func() structs.Login
	helper string
	// failed is set while its last answer was of no use.
	failed atomic.Bool

	mu     sync.Mutex
	client *http.Client
	scheme string
}

// authenticator is asked again for each request, or for each token.
type authenticator func(context.Context) (*authn.AuthConfig, error)

func (a authenticator) Authorization() (*authn.AuthConfig, error) { return a(context.Background()) }

func (a authenticator) AuthorizationContext(ctx context.Context) (*authn.AuthConfig, error) {
	return a(ctx)
}

func (e *endpoint) credentials(ctx context.Context) (authenticator, error) {
	if e.login != nil {
		return func(context.Context) (*authn.AuthConfig, error) {
			user, password := e.login().Split()
			return &authn.AuthConfig{Username: user, Password: password}, nil
		}, nil
	}
	login, err := &authn.AuthConfig{}, error(nil)
	if e.helper != "" {
		login, err = askHelper(ctx, e.helper, e.RegistryStr())
	}
	return func(context.Context) (*authn.AuthConfig, error) { return login, nil }, err
}

func (e *endpoint) connect(ctx context.Context) (_ *http.Client, scheme string, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.client != nil {
		return e.client, e.scheme, nil
	}
	challenge, err := e.ping(ctx)
	if err != nil {
		return nil, "", err
	}
	if e.scheme = "https"; challenge.Insecure {
		e.scheme = "http"
	}
	login, err := e.credentials(ctx)
	if err != nil {
		return nil, "", err
	}
	var first transport.Token
	if strings.EqualFold(challenge.Scheme, "bearer") {
		login = e.tokens(challenge, login)
		token, err := login(ctx)
		if err != nil {
			return nil, "", err
		}
		// The library only checks this realm, since it is handed each token.
		first.Token, challenge = token.RegistryToken, &transport.Challenge{
			Scheme: challenge.Scheme, Insecure: challenge.Insecure, Parameters: map[string]string{"realm": "https://" + e.RegistryStr()},
		}
	}
	signed, err := transport.FromToken(e.Registry, login, base, challenge, &first)
	if err != nil {
		return nil, "", err
	}
	e.client = &http.Client{Transport: signed, CheckRedirect: checkRedirect}
	return e.client, e.scheme, nil
}

// limit bounds a short exchange with a mirror.
func (e *endpoint) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if !e.isMirror {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, mirrorTimeout, &download.Temporary{Err: fmt.Errorf("%s has not answered in %s", e.RegistryStr(), mirrorTimeout)})
}

func (e *endpoint) ping(ctx context.Context) (*transport.Challenge, error) {
	ctx, cancel := e.limit(ctx)
	defer cancel()
	if !isLoopback((&url.URL{Host: e.RegistryStr()}).Hostname()) {
		return transport.Ping(ctx, e.Registry, base)
	}
	plain, err := name.NewRegistry(e.RegistryStr(), name.Insecure) // the library knows only 127.0.0.1
	if err != nil {
		return nil, err
	}
	return transport.Ping(ctx, plain, base)
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// tokens trades a login for tokens. The service may be at a private address, as it needs a trusted certificate unless the registry is on loopback.
func (e *endpoint) tokens(challenge *transport.Challenge, login authenticator) authenticator {
	return func(ctx context.Context) (*authn.AuthConfig, error) {
		realm, err := url.Parse(challenge.Parameters["realm"])
		if err != nil || realm.Scheme != "https" && !challenge.Insecure {
			return nil, errors.New("its token service has no HTTPS address")
		}
		service, err := name.NewRegistry(realm.Host)
		if err != nil {
			return nil, err
		}
		token, err := transport.Exchange(ctx, service, login, base, []string{e.Scope(transport.PullScope)}, challenge)
		_, refused := errors.AsType[*transport.Error](err)
		if _, unreached := errors.AsType[*url.Error](err); refused || unreached {
			return nil, err
		} else if failure, cut := errors.AsType[*download.Temporary](err); cut {
			return nil, failure
		} else if err != nil { // it would quote the answer
			return nil, cmp.Or(ctx.Err(), fmt.Errorf("%s gives no token", realm.Host))
		}
		return &authn.AuthConfig{RegistryToken: cmp.Or(token.AccessToken, token.Token)}, nil
	}
}

// request returns only an answer of 200. kind is "manifests" or "blobs".
func (e *endpoint) request(ctx context.Context, method, kind, id string) (*http.Response, error) {
	client, scheme, err := e.connect(ctx)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("%s://%s/v2/%s/%s/%s", scheme, e.RegistryStr(), e.RepositoryStr(), kind, id), nil)
	if err != nil {
		return nil, err
	}
	if req.Header.Set("Accept-Encoding", "identity"); kind == "manifests" {
		req.Header.Set("Accept", manifestTypes)
	}
	resp, err := client.Do(req)
	if err == nil && resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, &transport.Error{StatusCode: resp.StatusCode}
	}
	return resp, err
}

// checkRedirect lets a registry keep its blobs in any store, even one without HTTPS: they are checked against their digests.
func checkRedirect(req *http.Request, via []*http.Request) error {
	req.Header.Del("Authorization") // the transport adds it again to what goes to the registry itself
	if len(via) >= maxRedirects {
		return errors.New("it redirects too often")
	} else if req.URL.Scheme != "https" && via[0].URL.Scheme == "https" && (!isForBlob(req) || req.URL.Host == via[0].URL.Host) {
		return errors.New("it redirects from HTTPS to plain HTTP")
	}
	return nil
}

func isForBlob(req *http.Request) bool {
	for req.Response != nil {
		req = req.Response.Request
	}
	return strings.HasSuffix(path.Dir(req.URL.Path), "/blobs")
}

// encrypted keeps logins off plain HTTP, to which the library would fall back for any private address.
type encrypted struct{ next http.RoundTripper }

func (e encrypted) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Hostname()
	address, _ := netip.ParseAddr(host)
	switch toStore := req.Response != nil && isForBlob(req) && req.Header.Get("Authorization") == ""; {
	case address.IsLinkLocalUnicast():
		return nil, fmt.Errorf("%s is a link-local address, which no image may come from", host)
	case req.URL.Scheme != "https" && !isLoopback(host) && !toStore:
		return nil, errors.New("a registry that is not on loopback must use HTTPS")
	}
	return e.next.RoundTrip(req)
}

// explain leaves out the body of a refusal, since the address is the submitter's choice and may not be a registry's.
// It leaves out URLs too, since a store's are signed.
func (e *endpoint) explain(what string, err error) error {
	who := "registry " + e.RegistryStr()
	if e.isMirror {
		who = "mirror " + e.RegistryStr()
	}
	if failure, temporary := errors.AsType[*download.Temporary](err); temporary {
		return failure
	}
	refusal, answered := errors.AsType[*transport.Error](err)
	switch _, notTLS := errors.AsType[tls.RecordHeaderError](err); {
	case notTLS && !answered:
		return fmt.Errorf("%s does not speak HTTPS, which one that is not on loopback must", who)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s has not answered in time", who)
	case !answered:
		for failure, ok := errors.AsType[*url.Error](err); ok; failure, ok = errors.AsType[*url.Error](err) {
			err = failure.Err
		}
		return fmt.Errorf("%s: %w", who, err)
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		login := "the credentials in image_auth_kv"
		if e.helper != "" || e.isMirror {
			login = "the agent's -registry-helper"
		}
		return refused{fmt.Errorf("%s denies access to %s; check its name, and %s", who, e.Name(), login)}
	case refusal.StatusCode == http.StatusNotFound:
		return refused{fmt.Errorf("%s has no %s", who, what)}
	}
	return refused{fmt.Errorf("%s answers %d %s", who, refusal.StatusCode, http.StatusText(refusal.StatusCode))}
}

// refused is a registry's own last word.
type refused struct{ error }
