package mco

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// Digest stands in for a secret value in a snapshot. It holds what the model
// needs to know of the value, and its own salt, so that it can be compared with
// a value in the clear.
type Digest struct {
	// Sealed is set if the sums were made with a key too. Without that key they can only be compared with each other.
	Sealed bool
	// Salt is in hexadecimal.
	Salt string
	// Text is the salted sum of the value as it was written.
	Text string
	// Extra is how many more bytes of JSON the value took than its stand-in does.
	Extra int
	// Bytes is the sum of what a data URL decodes to.
	Bytes string
	// Gunzipped is the sum of those bytes decompressed: "" if they are not gzip,
	// "large" if they exceed MaxContents.
	Gunzipped string
	// Runtime is the default runtime that the contents give CRI-O: "runc", "other" or "".
	Runtime string
}

const (
	// DigestMarker is the prefix of a digest. The format number follows it: 1, or 2 if the digest is sealed.
	DigestMarker = "daytwo-digest-"
	tooLarge     = "large"
)

var standInPrefix = regexp.MustCompile(
	`^(|data:,|# |\[|invalid:|[a-z0-9]{2,5}://redacted\.invalid/|arn:aws:s3:::redacted/)` + DigestMarker)

var digestPattern = regexp.MustCompile(DigestMarker +
	`([12])\.([0-9a-f]+)\.([0-9a-f]+)\.([-0-9]{9})\.([0-9a-f]*)\.([0-9a-z]*)\.([a-z]*)\.`)

// NewDigest returns the digest of a value. If the value is a data URL that
// decodes, Bytes and the fields after it are filled in too.
func NewDigest(salt []byte, value string) Digest {
	d := Digest{Salt: hex.EncodeToString(salt)}
	d.Text = d.Sum([]byte(value))
	data, err := decodeDataURL(value)
	if err != nil {
		return d
	}
	d.Bytes = d.Sum(data)
	if plain, err := gunzip(data, MaxContents); err == nil {
		d.Gunzipped, data = d.Sum(plain), plain
	} else if errors.Is(err, ErrTooLarge) {
		d.Gunzipped = tooLarge
	}
	d.Runtime = runtimeIn(data)
	return d
}

// NewSealedDigest returns a digest from which the value cannot be guessed without the key.
func NewSealedDigest(salt, key []byte, value string) Digest {
	d := NewDigest(slices.Concat(salt, key), value)
	d.Sealed, d.Salt = true, hex.EncodeToString(salt)
	return d
}

// WithKey adds the key to a sealed digest, so that Sum reproduces its sums if the key is right.
func (d Digest) WithKey(key []byte) Digest {
	if d.Sealed {
		d.Sealed, d.Salt = false, d.Salt+hex.EncodeToString(key)
	}
	return d
}

// Sum returns the sum of data under the digest's salt.
func (d Digest) Sum(data []byte) string {
	mac := hmac.New(sha256.New, []byte(d.Salt))
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// String returns a word that is safe in a URL and in a unit file. Its length does not depend on Extra.
func (d Digest) String() string {
	format := 1
	if d.Sealed {
		format = 2
	}
	return fmt.Sprintf("%s%d.%s.%s.%09d.%s.%s.%s.", DigestMarker, format, d.Salt, d.Text, d.Extra, d.Bytes,
		d.Gunzipped, d.Runtime)
}

// FindDigest returns the digest that the text stands in for. A stand-in is a
// digest behind one of a few prefixes, so a file cannot hide its contents from
// a diff by mentioning one.
func FindDigest(text string) (Digest, bool) {
	prefix := standInPrefix.FindStringSubmatch(text)
	if prefix == nil {
		return Digest{}, false
	}
	word := text[len(prefix[1]):]
	m := digestPattern.FindStringSubmatch(word)
	if m == nil || m[0] != word {
		return Digest{}, false
	}
	extra, err := strconv.Atoi(m[4])
	return Digest{
		Sealed: m[1] == "2", Salt: m[2], Text: m[3], Extra: extra, Bytes: m[5], Gunzipped: m[6], Runtime: m[7],
	}, err == nil
}

// hiddenSize adds up Extra over all digests in a JSON text.
func hiddenSize(text string) int {
	total := 0
	for _, word := range digestPattern.FindAllString(text, -1) {
		d, _ := FindDigest(word)
		total += d.Extra
	}
	return total
}
