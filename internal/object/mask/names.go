package mask

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// secrecy is how strongly the name of a setting suggests that its value is secret.
type secrecy int

const (
	public secrecy = iota
	// ambiguous names, such as "token", are also words of daytwo's own messages.
	ambiguous
	password
)

func words(list string) sets.Set[string] { return sets.New(strings.Fields(list)...) }

var (
	// Endings match inside a word without separators, such as PGPASSWORD.
	passwordEndings = strings.Fields("password passwords passwd passphrase passcode bindpw rootpw requirepass authtok")
	secretEndings   = strings.Fields("secret token apikey accesskey secretkey privatekey activationkey authkey")
	passwordWords   = words("pass pwd pw psk cak")
	secretWords     = words("creds credential credentials authorization cookie")
	// keyKinds are the words that make a following "key" a secret, as in api_key.
	keyKinds = words("api access account secret private shared preshared activation auth client encryption license " +
		"signing master wep webhook")
	// metaWords, after a secret word, show that the value only describes the secret: secretName, token_file.
	metaWords = words(`name names namespace ref refs reference selector file files path dir directory url uri endpoint
		id uid type kind mode method format policy provider source store class command cmd helper helpers env header
		field prompt authentication auth enabled required ttl timeout lifetime expiration expiry age seconds days
		interval min max len length size count limit retries version audience issuer server host port user username
		stdin yaml yml json conf txt go sh service operator controller request review`)
	// referenceWords, before "secret", make the value the name of a Secret.
	referenceWords = words("existing pull push tls data credentials git")
	// queryNames are secret in a URL's query only.
	queryNames = words("key sig signature x-amz-signature x-goog-signature code jwt pat")
)

// secrecyOf judges a name in any style: rd.iscsi.password, DB_PASSWORD_1, clientSecret.
func secrecyOf(name string) secrecy {
	const longest = 128
	parts := splitName(name[max(len(name)-longest, 0):])
	result, previous := public, ""
	for i, word := range parts {
		ends := func(ending string) bool { return strings.HasSuffix(word, ending) }
		switch {
		case passwordWords.Has(word) && previous != "proxy", slices.ContainsFunc(passwordEndings, ends):
			result = password
		case word == "secret" && referenceWords.Has(previous):
			result = public
		case secretWords.Has(word), slices.ContainsFunc(secretEndings, ends), word == "key" && keyKinds.Has(previous),
			word == "auth" && i == len(parts)-1 && result == public:
			result = max(result, ambiguous)
		case metaWords.Has(word):
			result = public
		}
		previous = word
	}
	return result
}

// splitName returns a name's words in lower case. Digits act as separators, and are dropped.
func splitName(name string) []string {
	var parts []string
	for i := 0; i < len(name); {
		from := i
		for isUpper(byteAt(name, i)) {
			i++
		}
		if i-from > 1 && isLower(byteAt(name, i)) {
			i-- // APIKey
		} else {
			for isLower(byteAt(name, i)) {
				i++
			}
		}
		if i == from {
			i++
			continue
		}
		parts = append(parts, strings.ToLower(name[from:i]))
	}
	return parts
}

// IsSecretFile reports whether a file's name says that all of it is secret, as /etc/app/token and chrony.keys do.
func IsSecretFile(name string) bool {
	extension := path.Ext(name)
	return extension == ".key" || extension == ".keys" || extension == ".keytab" ||
		secrecyOf(strings.TrimSuffix(path.Base(name), ".txt")) != public && !strings.Contains(name, "/pam.d/")
}

func isProxyName(name string) bool {
	lower := strings.ToLower(name)
	return strings.Contains(lower, "proxy") && !strings.Contains(strings.ReplaceAll(lower, "_", ""), "noproxy")
}

// noSecret matches the values that say where a secret is or whether there is one, and nsswitch.conf's sources.
var noSecret = regexp.MustCompile(
	`^(?:(?i:|true|false|yes|no|on|off|none|null|nil|<nil>|required|optional|enabled|disabled)` +
		`|\$[A-Z_]+|\$\{\w+\}|\$\([^()=:]*\)?|\{\{[^"'\n]*\}\}` +
		`|/(?:etc|var|run|usr|opt|home|root|tmp|dev)(?:/[\w./@-]*)?` +
		`|(?:(?:files|sss|compat|altfiles|systemd)\s*)+)$`)
