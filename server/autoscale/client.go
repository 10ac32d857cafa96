package autoscale

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

const (
	callTimeout    = 10 * time.Second
	maxAnswerBytes = 1 << 20
	// fleetSuffix makes a host the name of a fleet.
	fleetSuffix = ".service.consul"
)

// Allowed lists the URLs outside the cluster that the leader calls. A server reaches more than those who
// submit fleets may, so it calls no other.
type Allowed []*url.URL

// Add allows a URL, and all below it.
func (a *Allowed) Add(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return errors.New("write a URL with no login or query, such as http://prometheus.example.com:9090")
	}
	*a = append(*a, u)
	return nil
}

// Check refuses a URL that the leader does not call. It returns the fleet that it names, if any.
func (a Allowed) Check(address string) (_ *url.URL, fleet string, _ error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, "", err
	}
	if fleet, isFleet := strings.CutSuffix(strings.ToLower(u.Hostname()), fleetSuffix); isFleet && u.Port() == "" && !strings.Contains(fleet, ".") && fleet != "" {
		return u, fleet, nil
	}
	covers := func(allowed *url.URL) bool {
		return u.Scheme == allowed.Scheme && strings.EqualFold(u.Host, allowed.Host) && strings.HasPrefix(u.Path+"/", strings.TrimSuffix(allowed.Path, "/")+"/")
	}
	if strings.Contains(u.Path, "..") || !slices.ContainsFunc(a, covers) {
		return nil, "", fmt.Errorf("the leader may not call %s; start each server with -autoscale-url for it, or name a fleet as in http://NAME%s/, with no port", address, fleetSuffix)
	}
	return u, "", nil
}

// client makes one fleet's calls. It follows no redirect, and repeats nothing of an answer in an error.
type client struct {
	allowed   Allowed
	transport *http.Transport
}

// dialKey holds, in a call's context, the address of the container that it is for.
type dialKey struct{}

func newClient(allowed Allowed, ca string) *client {
	transport := &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxAnswerBytes, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		container, _ := ctx.Value(dialKey{}).(string)
		return new(net.Dialer).DialContext(ctx, network, cmp.Or(container, address))
	}}
	if ca != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(ca))
	}
	return &client{allowed, transport}
}

func (c *client) close() { c.transport.CloseIdleConnections() }

func (c *client) post(ctx context.Context, state *fsm.State, address, contentType string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	u, fleet, err := c.allowed.Check(address)
	if err != nil {
		return err
	}
	if fleet != "" {
		container := addressIn(state, fleet)
		if container == "" {
			return fmt.Errorf("no fleet %s has a ready container with a port; see `muster status %[1]s`", fleet)
		}
		ctx = context.WithValue(ctx, dialKey{}, container)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	reply, err := c.transport.RoundTrip(request)
	if err != nil {
		return describeFailure(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("it answers with status %d", reply.StatusCode)
	} else if json.NewDecoder(io.LimitReader(reply.Body, maxAnswerBytes)).Decode(answer) != nil {
		return fmt.Errorf("its answer is not the expected JSON, within %s and %s", structs.Bytes(maxAnswerBytes), callTimeout)
	}
	return nil
}

func describeFailure(err error) error {
	_, isNetwork := errors.AsType[*net.OpError](err)
	_, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	if isNetwork || isCertificate {
		return fmt.Errorf("%.300w", err)
	}
	return fmt.Errorf("it gives no answer in HTTP within %s", callTimeout)
}

// addressIn picks one of a fleet's containers. It does not go by the catalog, where a caller may register any address.
func addressIn(state *fsm.State, fleet string) string {
	var addresses []string
	for _, c := range state.LiveContainers(fleet) {
		if t := state.TemplateOf(c); t != nil && c.Ready() && c.Port(t.ServicePort) != 0 {
			addresses = append(addresses, net.JoinHostPort(c.Address, strconv.Itoa(c.Port(t.ServicePort))))
		}
	}
	if len(addresses) == 0 {
		return ""
	}
	return addresses[rand.N(len(addresses))]
}
