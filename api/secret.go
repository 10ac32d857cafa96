package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/muster-cluster/muster/structs"
)

// Secrets lists those whose names start with prefix, without their values.
func (c *Client) Secrets(ctx context.Context, prefix string, q Query) ([]SecretStatus, uint64, error) {
	values := q.values()
	if prefix != "" {
		values.Set("prefix", prefix)
	}
	return get[[]SecretStatus](ctx, c, "/v1/secrets", values)
}

// callSecret refuses a name that could lead to another route.
func callSecret[Out any](ctx context.Context, c *Client, name string, r request) (out Out, err error) {
	if err := structs.ValidateSecretName(name); err != nil {
		return out, &Error{Code: Invalid, Message: err.Error()}
	}
	r.path = "/v1/secret/" + name
	out, _, err = call[Out](ctx, c, r)
	return out, err
}

// Secret reads one with its value, which the audit trail records.
func (c *Client) Secret(ctx context.Context, name string) (SecretValue, error) {
	return callSecret[SecretValue](ctx, c, name, request{method: http.MethodGet})
}

// PutSecret sets one. Unless expect is nil, that must be its Version, or empty for one that does not exist.
func (c *Client) PutSecret(ctx context.Context, name string, value []byte, expect *string) (SecretStatus, error) {
	query := url.Values{}
	if expect != nil {
		query.Set("version", *expect)
	}
	return callSecret[SecretStatus](ctx, c, name, request{method: http.MethodPut, query: query, body: value})
}

// DeleteSecret takes force for one that an application uses.
func (c *Client) DeleteSecret(ctx context.Context, name string, force bool) error {
	_, err := callSecret[bool](ctx, c, name, request{method: http.MethodDelete, query: forced(force)})
	return err
}

// UnsealSecrets has the cluster encrypt with its own key the secrets that a restore has brought from another, given that
// one's wrapping keys. It returns the names of those that it still cannot open.
func (c *Client) UnsealSecrets(ctx context.Context, wrappingKeys [][]byte) (unreadable []string, _ error) {
	return put[[]string](ctx, c, "/v1/secrets/unseal", struct{ Keys [][]byte }{wrappingKeys})
}

// DescribeOlderSecrets returns "" if no container runs with an older value of a secret.
func (a *Application) DescribeOlderSecrets() string {
	if a.OlderSecrets == 0 {
		return ""
	}
	return fmt.Sprintf("%s started with an older value of a secret, such as %s; `muster restart %s` brings the new one",
		structs.Plural(a.OlderSecrets, "container"), a.WithOlderSecrets[0], a.Name)
}
