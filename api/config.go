package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"strings"
	"time"
	"unicode"

	"github.com/muster-cluster/muster/internal/textfile"
)

// DefaultAddress is where an agent listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:8500"

const (
	httpsPort        = "8501"
	maxSettingsBytes = 1 << 20
)

// Config says how to reach an agent, and as whom.
type Config struct {
	// Address is a host and port, or a URL. Without a scheme, port 8501 means HTTPS.
	Address string
	// Token is the secret to send. If it is empty, TokenFile may name a file that holds it.
	Token, TokenFile string
	// CAFile names the cluster's ca.pem. Without it, HTTPS trusts the system's authorities.
	CAFile string
	// User owns what is submitted to a cluster without keys. With keys, the token says who does.
	User string
}

// ConfigFromEnv reads MUSTER_HTTP_ADDR, MUSTER_TOKEN, MUSTER_TOKEN_FILE and MUSTER_CACERT, or
// else Consul's variables for the same things. User is the account that runs the program.
func ConfigFromEnv() Config {
	cfg := Config{
		Address: cmp.Or(os.Getenv("MUSTER_HTTP_ADDR"), os.Getenv("CONSUL_HTTP_ADDR"), DefaultAddress),
		Token:   os.Getenv("MUSTER_TOKEN"), TokenFile: os.Getenv("MUSTER_TOKEN_FILE"),
		CAFile: cmp.Or(os.Getenv("MUSTER_CACERT"), os.Getenv("CONSUL_CACERT")),
	}
	if cfg.Token == "" && cfg.TokenFile == "" {
		cfg.Token, cfg.TokenFile = os.Getenv("CONSUL_HTTP_TOKEN"), os.Getenv("CONSUL_HTTP_TOKEN_FILE")
	}
	if account, err := user.Current(); err == nil {
		cfg.User = account.Username
	}
	return cfg
}

func (cfg Config) baseURL() (*url.URL, error) {
	address := cmp.Or(cfg.Address, DefaultAddress)
	switch {
	case strings.Contains(address, "://"):
	case strings.HasSuffix(address, ":"+httpsPort):
		address = "https://" + address
	default:
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("%q is not an agent's address, such as %s", cfg.Address, DefaultAddress)
	}
	return base, nil
}

// Secret returns Token, or what TokenFile holds.
func (cfg Config) Secret() (string, error) {
	token, source := cfg.Token, "the token"
	if token == "" && cfg.TokenFile != "" {
		text, err := textfile.Read(cfg.TokenFile, maxSettingsBytes)
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		if token, source = strings.TrimSpace(string(text)), "token file "+cfg.TokenFile; token == "" {
			return "", fmt.Errorf("%s is empty", source)
		}
	}
	if token = strings.TrimSpace(token); strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return "", fmt.Errorf("%s must be one word, as in admin.token", source)
	}
	return token, nil
}

// TLS returns the settings with which to verify an agent.
func (cfg Config) TLS() (*tls.Config, error) {
	if cfg.CAFile == "" {
		return &tls.Config{}, nil
	}
	text, err := textfile.Read(cfg.CAFile, maxSettingsBytes)
	if err != nil {
		return nil, fmt.Errorf("read the CA: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate; give the ca.pem that `muster keygen` wrote", cfg.CAFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// HadoopConfig is the content of a HADOOP_CONF_DIR.
type HadoopConfig struct {
	Files map[string][]byte
	// Token describes the delegation token among the files. It is nil on a cluster without keys.
	Token *struct {
		AccessorID, User string
		ExpirationTime   time.Time
	}
}

// HadoopConfig returns what Hadoop's clients need to reach the cluster as the caller.
func (c *Client) HadoopConfig(ctx context.Context) (HadoopConfig, error) {
	return put[HadoopConfig](ctx, c, "/v1/hadoop/config", struct{}{})
}

// Duration is a time.Duration whose JSON form is a string such as "30s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	parsed, err := time.ParseDuration(text)
	*d = Duration(parsed)
	return err
}
