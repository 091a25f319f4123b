package helm

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"text/template"
	"time"
)

// Nondeterministic template functions are replaced with deterministic stand-ins. A stand-in's result is derived from
// its arguments, so it changes when they do. It also differs between variants, which reveals the output that uses it.

const (
	digits       = "0123456789"
	letters      = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alphanumeric = letters + digits
)

// standInTimes lie before and after any date that a template is likely to compare with, and differ in every field.
var standInTimes = []time.Time{
	time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC), time.Date(2098, 11, 24, 17, 38, 49, 987654321, time.UTC),
}

// certificate has the fields of sprig's.
type certificate struct{ Cert, Key string }

func (r *run) standIns() template.FuncMap {
	funcs := template.FuncMap{}
	if !r.useRealRandom {
		maps.Copy(funcs, r.randomFuncs())
		maps.Copy(funcs, r.keyFuncs())
		maps.Copy(funcs, r.timeFuncs())
	}
	funcs["keys"] = func(dicts ...map[string]any) []string {
		all := []string{}
		for _, dict := range dicts {
			all = append(all, r.keysOf(dict)...)
		}
		return all
	}
	funcs["values"] = func(dict map[string]any) []any {
		all := []any{}
		for _, key := range r.keysOf(dict) {
			all = append(all, dict[key])
		}
		return all
	}
	return funcs
}

func (r *run) keysOf(dict map[string]any) []string {
	keys := slices.Sorted(maps.Keys(dict))
	if r.release.helm2 {
		// Any order is valid, and sorted order is the same in every run.
		return keys
	}
	if len(keys) > 1 {
		r.markNondeterministic("the order of keys or values, which sortAlpha would settle")
	}
	if r.variant > 0 {
		slices.Reverse(keys)
	}
	return keys
}

// draw returns a stand-in for a random string. The variants differ from each other at every position.
func (r *run) draw(alphabet string, length int, inputs ...any) string {
	r.markNondeterministic("a random value")
	r.reserve(float64(length), 1)
	call := fmt.Sprintf("%q %d %q", alphabet, length, inputs)
	r.draws[call]++
	random := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, call, r.draws[call]))))
	text := make([]byte, max(length, 0))
	for i := range text {
		text[i] = alphabet[(random.IntN(len(alphabet))+r.variant)%len(alphabet)]
	}
	return string(text)
}

func (r *run) randomFuncs() template.FuncMap {
	return template.FuncMap{
		"randAlphaNum": func(length int) string { return r.draw(alphanumeric, length) },
		"randAlpha":    func(length int) string { return r.draw(letters, length) },
		"randAscii":    func(length int) string { return r.draw(letters, length, "ascii") },
		// Digits in YAML must not read as octal.
		"randNumeric": func(length int) string { return r.draw(digits[1:], length) },
		"randBytes": func(length int) string {
			return base64.StdEncoding.EncodeToString([]byte(r.draw(alphanumeric, length, "bytes")))
		},
		"uuidv4": func() string {
			hex := r.draw(digits+"abcdef", 30)
			return hex[:8] + "-" + hex[8:12] + "-4" + hex[12:15] + "-a" + hex[15:18] + "-" + hex[18:]
		},
		"randInt": func(low, high int) (int, error) {
			if high <= low {
				return 0, errors.New("the second number must be greater than the first")
			}
			// low and high-1 may have the same remainder, as in a test for even numbers, so a third variant is needed.
			r.markNondeterministic("a random value")
			r.variants = 3
			return []int{low, high - 1, min(low+1, high-1)}[r.variant], nil
		},
		"shuffle": func(text string) string {
			r.markNondeterministic("a random value")
			runes := []rune(text)
			turn := min(r.variant, len(runes))
			return string(runes[turn:]) + string(runes[:turn])
		},
	}
}

// keyFuncs returns stand-ins for key generation, which takes seconds. Objects that contain a fake key are never shown.
func (r *run) keyFuncs() template.FuncMap {
	pem := func(label string, inputs ...any) string {
		return fmt.Sprintf("-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", label,
			r.draw(alphanumeric, 64, label, inputs))
	}
	bcrypt := func(password string) string { return "$2a$10$" + r.draw(alphanumeric, 53, password) }
	plaintexts := map[[2]string]string{}
	funcs := template.FuncMap{
		"bcrypt":        bcrypt,
		"htpasswd":      func(user, password string) string { return user + ":" + bcrypt(password) },
		"genPrivateKey": func(kind string) string { return pem("PRIVATE KEY", kind) },
		"buildCustomCert": func(cert, key string) (certificate, error) {
			certPEM, certErr := base64.StdEncoding.DecodeString(cert)
			keyPEM, keyErr := base64.StdEncoding.DecodeString(key)
			return certificate{string(certPEM), string(keyPEM)}, errors.Join(certErr, keyErr)
		},
		"encryptAES": func(password, plaintext string) string {
			if plaintext == "" {
				return ""
			}
			encrypted := r.draw(alphanumeric, 64, password, plaintext)
			plaintexts[[2]string{password, encrypted}] = plaintext
			return encrypted
		},
		"decryptAES": func(password, encrypted string) (string, error) {
			if plaintext, ok := plaintexts[[2]string{password, encrypted}]; ok {
				return plaintext, nil
			}
			return sprigFunc[func(string, string) (string, error)]("decryptAES")(password, encrypted)
		},
	}
	for _, name := range strings.Fields(
		"genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey") {
		funcs[name] = func(args ...any) certificate {
			made := certificate{Cert: pem("CERTIFICATE", name, args), Key: pem("PRIVATE KEY", name, args)}
			if strings.HasSuffix(name, "WithKey") && len(args) > 0 {
				made.Key = fmt.Sprint(args[len(args)-1])
			}
			return made
		}
	}
	return funcs
}

func (r *run) now() time.Time {
	r.markNondeterministic("the time")
	return standInTimes[r.variant%len(standInTimes)]
}

// timeOf converts a value to a time. Like sprig, it treats any other type as the current time.
func (r *run) timeOf(date any) time.Time {
	switch date := date.(type) {
	case time.Time:
		return date
	case *time.Time:
		return *date
	case int64:
		return time.Unix(date, 0)
	case int:
		return time.Unix(int64(date), 0)
	case int32:
		return time.Unix(int64(date), 0)
	}
	return r.now()
}

// timeFuncs returns stand-ins for the time functions. They use UTC as the local zone, as the containers of the tools
// that deploy charts do.
func (r *run) timeFuncs() template.FuncMap {
	inZone := func(layout string, date any, zone string) string {
		location, err := time.LoadLocation(zone)
		if err != nil || zone == "Local" {
			location = time.UTC
		}
		return r.timeOf(date).In(location).Format(layout)
	}
	return template.FuncMap{
		"now":            r.now,
		"ago":            func(date any) string { return r.now().Sub(r.timeOf(date)).Round(time.Second).String() },
		"date":           func(layout string, date any) string { return inZone(layout, date, "UTC") },
		"dateInZone":     inZone,
		"date_in_zone":   inZone,
		"htmlDate":       func(date any) string { return inZone(time.DateOnly, date, "UTC") },
		"htmlDateInZone": func(date any, zone string) string { return inZone(time.DateOnly, date, zone) },
		"mustToDate": func(layout, text string) (time.Time, error) {
			return time.ParseInLocation(layout, text, time.UTC)
		},
		"toDate": func(layout, text string) time.Time {
			date, _ := time.ParseInLocation(layout, text, time.UTC)
			return date
		},
		"durationRound": func(duration any) string {
			if since, ok := duration.(time.Time); ok {
				duration = int64(r.now().Sub(since))
			}
			return sprigFunc[func(any) string]("durationRound")(duration)
		},
	}
}
