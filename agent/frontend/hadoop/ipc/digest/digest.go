// Package digest is SASL's DIGEST-MD5 (RFC 2831) as Hadoop uses it: one exchange,
// which proves a password and protects nothing after it.
package digest

import (
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Exchange is what both sides know once the client has answered the challenge.
type Exchange struct {
	User, Password, Realm, URI string
	Nonce, ClientNonce         string
}

// Challenge is the server's opening message.
func Challenge(realm, nonce string) string {
	return fmt.Sprintf(`realm=%q,nonce=%q,qop="auth",charset=utf-8,algorithm=md5-sess`, realm, nonce)
}

// ClientProof is the value of the client's "response" directive.
func (e Exchange) ClientProof() string { return e.proof("AUTHENTICATE") }

// ServerProof is the value of the server's "rspauth" directive.
func (e Exchange) ServerProof() string { return e.proof("") }

// proof fixes the nonce count and the protection, so a client that chose others fails.
func (e Exchange) proof(method string) string {
	sum := func(parts ...string) []byte {
		hash := md5.Sum([]byte(strings.Join(parts, ":")))
		return hash[:]
	}
	session := sum(string(sum(e.User, e.Realm, e.Password)), e.Nonce, e.ClientNonce)
	target := sum(method, e.URI)
	return hex.EncodeToString(sum(hex.EncodeToString(session), e.Nonce, "00000001", e.ClientNonce, "auth", hex.EncodeToString(target)))
}

// Parse splits a message into its directives, whose names it gives in lower case.
func Parse(message string) (map[string]string, error) {
	const space = " \t\r\n"
	directives := map[string]string{}
	for {
		if message = strings.TrimLeft(message, ","+space); message == "" {
			return directives, nil
		}
		name, rest, found := strings.Cut(message, "=")
		if !found {
			return nil, errors.New("a directive has no value")
		}
		name = strings.ToLower(strings.TrimRight(name, space))
		if _, repeated := directives[name]; repeated {
			return nil, fmt.Errorf("the directive %q is repeated", name)
		}
		if quoted, isQuoted := strings.CutPrefix(strings.TrimLeft(rest, space), `"`); !isQuoted {
			rest, message, _ = strings.Cut(rest, ",")
			directives[name] = strings.Trim(rest, space)
		} else if directives[name], message, found = cutQuoted(quoted); !found {
			return nil, fmt.Errorf("the directive %q lacks its closing quote", name)
		}
	}
}

func cutQuoted(text string) (value, rest string, closed bool) {
	var unquoted []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			return string(unquoted), text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unquoted = append(unquoted, text[i])
	}
	return "", "", false
}
