package feature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// A Signer lets a controller distinguish what a webhook wrote from what a user wrote while the webhook was not called.
// It returns a key that all replicas share, or nil if the process serves no webhooks.
type Signer func() []byte

// Sign returns the signature of the texts, or "" if there is no key.
func (s Signer) Sign(texts ...string) string {
	if s == nil {
		return ""
	}
	key := s()
	if key == nil {
		return ""
	}
	mac := hmac.New(sha256.New, key)
	_ = json.NewEncoder(mac).Encode(texts) // Strings always encode.
	return hex.EncodeToString(mac.Sum(nil))
}

// Verify reports whether the signature is that of the texts.
func (s Signer) Verify(signature string, texts ...string) bool {
	return signature != "" && hmac.Equal([]byte(signature), []byte(s.Sign(texts...)))
}
