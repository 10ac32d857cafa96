package keys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"fmt"
)

// WrappingKey encrypts secrets. It follows from a server key, and gives no other power.
type WrappingKey []byte

// ID names it in public.
func (k WrappingKey) ID() string { return fmt.Sprintf("%.6x", sha256.Sum256(k)) }

// IsValid is for one that a caller has sent.
func (k WrappingKey) IsValid() bool { return len(k) == secretBytes }

func (k WrappingKey) cipher() cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(k))))
}

// Seal encrypts a value, which then opens only under the same name.
func (k WrappingKey) Seal(name string, value []byte) []byte {
	return k.cipher().Seal(nil, nil, value, []byte(name))
}

// Open undoes Seal.
func (k WrappingKey) Open(name string, sealed []byte) ([]byte, error) {
	return k.cipher().Open(nil, nil, sealed, []byte(name))
}

func (g *generation) wrappingKey() WrappingKey { return derive(g.serverSecret, "wrapping key") }

// WrappingKeys lists all that a server key has ever had, the one in use first.
func (r *Ring) WrappingKeys() []WrappingKey {
	return append(each(r, (*generation).wrappingKey), r.retired...)
}

// IsNext reports whether a wrapping key is the one that a rotation is about to switch to.
func (r *Ring) IsNext(id string) bool { return r.next != nil && r.next.wrappingKey().ID() == id }
