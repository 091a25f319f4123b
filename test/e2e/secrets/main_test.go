// Package secrets plants one string in every place that holds secrets, and looks for it in all that daytwo puts out.
package secrets

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// canary does not look like a secret, so no pattern can mask it. It needs no escaping.
const canary = "plumtreeorchard"

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// spellings holds the canary plain, as bytes, in base64 at each alignment, and the start of anything compressed.
func spellings() []string {
	data := []byte(canary)
	all := []string{canary, hex.EncodeToString(data), strings.Trim(fmt.Sprintf("%d", data), "[]"), "H4sI"}
	for skipped := range 3 {
		all = append(all, b64(canary[skipped:][:12]))
	}
	return all
}

// clean fails the test for each line with the canary. The phrases prove that the output got as far as the secrets.
func clean(t *testing.T, what, output string, phrases ...string) {
	t.Helper()
	for line := range strings.Lines(output) {
		for _, spelling := range spellings() {
			if at := strings.Index(line, spelling); at >= 0 {
				t.Errorf("%s leaks: %s", what, line[max(at-200, 0):min(at+60, len(line))])
				break
			}
		}
	}
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Errorf("%s lacks %q:\n%.3000s", what, phrase, output)
		}
	}
}

// planted returns a file of testdata with the canary in it. The suffix tells one version of the secrets from another.
func planted(t *testing.T, name, namespace, suffix string) string {
	t.Helper()
	secret := canary + suffix
	copied := `{"kind":"Secret","stringData":{"a":"` + secret + `"}}`
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write([]byte(copied))
	harness.Must(t, err)
	harness.Must(t, w.Close())
	return strings.NewReplacer(
		"CANARY_BASE64", b64(secret), "CANARY_COPY_GZIP", b64(zipped.String()), "CANARY_COPY", copied, "CANARY", secret,
		"NAMESPACE", namespace, "SUFFIX", suffix,
	).Replace(harness.ReadFile(t, "testdata/"+name))
}
