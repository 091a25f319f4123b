package mask

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vincent-petithory/dataurl"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// minFragment is the length of the shortest piece of a longer value that is still masked.
	minFragment = 8
	// minLongFragment replaces minFragment for files, whose words and paths also occur in messages, and for encodings
	// that use several characters per byte.
	minLongFragment = 24
	// shortValue is the length below which a value is masked only as a whole
	// word, since "1" or "on" would otherwise riddle every message.
	shortValue = 4
	// longValue is the length above which a value is not recorded in the encodings that multiply its size.
	longValue = 4 << 10
)

// Secrets collects confidential values and takes them out of text. The zero
// value is ready.
type Secrets struct {
	// forms has the encodings of each value, keyed by the length of the shortest piece that is masked.
	forms map[int]sets.Set[string]
}

// AddObject learns every value that Object would mask in decoded JSON: an object,
// a list, or something that embeds them, as a Template does.
func (s *Secrets) AddObject(value any) {
	rewrite(value, func(f finding) string {
		for text := range f.secrets() {
			switch f.role {
			case copied:
				// Most of a copy is names, which must stay readable.
				s.AddJSON([]byte(text))
				s.AddJSON(gunzip(fromBase64(text)))
			case ignition:
				s.addFile(text)
			default:
				s.Add(text)
				s.addDecoded(fromBase64(text))
			}
		}
		return ""
	})
}

// AddJSON is AddObject for JSON text. What is not JSON adds nothing.
func (s *Secrets) AddJSON(text []byte) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) == nil {
		s.AddObject(value)
	}
}

var shortMember = regexp.MustCompile(fmt.Sprintf(`"\s*:\s*"([^"]{%d,%d})"`, shortValue, minFragment-1))

func (s *Secrets) addDecoded(value []byte) {
	s.Add(string(value))
	s.addParts(string(value))
}

// addParts records the secrets inside a value. A template can parse the value and print a part that is shorter than
// minFragment, or decode a part further.
func (s *Secrets) addParts(value string) {
	for part := range byShape(value, true).secrets() {
		s.Add(part)
		if decoded := fromBase64(part); utf8.Valid(decoded) {
			s.Add(string(decoded))
		}
	}
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		for _, match := range shortMember.FindAllStringSubmatch(value, -1) {
			s.Add(match[1])
		}
	}
}

// addFile learns a unit, or a file's data URL and what that decodes to.
func (s *Secrets) addFile(text string) {
	texts := []string{text}
	if _, payload, ok := strings.Cut(text, ","); ok && strings.HasPrefix(text, "data:") {
		texts[0] = payload
		if decoded, err := dataurl.DecodeString(text); err == nil {
			texts = append(texts, string(decoded.Data), string(gunzip(decoded.Data)))
		}
	}
	for _, text := range texts {
		if strings.ContainsAny(strings.TrimSpace(text), whitespace) {
			s.add(text, minLongFragment)
		} else if len(strings.TrimSpace(text)) >= shortValue {
			s.Add(text)
		}
		s.addParts(text)
	}
}

func fromBase64(text string) []byte {
	if data, err := base64.StdEncoding.DecodeString(text); err == nil {
		return data
	}
	return nil
}

// gunzip decompresses up to a typical ratio for text, so that a decompression bomb costs memory only in proportion to
// its size.
func gunzip(data []byte) []byte {
	const ratio = 20
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(io.LimitReader(reader, ratio*int64(len(data)))) // What came before a fault is still secret.
	return plain
}

// Add records one value, in each encoding in which messages may quote it.
func (s *Secrets) Add(value string) { s.add(value, minFragment) }

func (s *Secrets) add(value string, piece int) {
	if strings.TrimSpace(value) == "" {
		return
	}
	data := []byte(value)
	inJSON, _ := json.Marshal(value) // a string always encodes
	s.addForms(piece, value, strings.TrimSpace(value), base64.StdEncoding.EncodeToString(data),
		unquoted(strconv.Quote(value)), unquoted(string(inJSON)), unquoted(strconv.Quote(unquoted(string(inJSON)))))
	if len(value) < shortValue || len(value) > longValue {
		return
	}
	s.addForms(piece, url.QueryEscape(value), url.PathEscape(value), base64.RawURLEncoding.EncodeToString(data))
	// Inside a longer text, base64 can start at any of three bytes.
	for skipped := range 3 {
		if rest := data[skipped:]; len(rest) >= minFragment*3/4 {
			s.addForms(piece, base64.StdEncoding.EncodeToString(rest[:len(rest)/3*3]))
		}
	}
	s.addForms(minLongFragment, hex.EncodeToString(data), unquoted(fmt.Sprintf("%d", data)),
		unquoted(fmt.Sprintf("%#v", data)[len("[]byte"):]))
}

func (s *Secrets) addForms(piece int, forms ...string) {
	if s.forms == nil {
		s.forms = map[int]sets.Set[string]{}
	}
	for _, form := range forms {
		length := min(len(form), piece)
		if s.forms[length] == nil {
			s.forms[length] = sets.New[string]()
		}
		s.forms[length].Insert(form)
	}
}

func unquoted(quoted string) string { return quoted[1 : len(quoted)-1] }

// Mask is Text that also replaces every known value, and every piece of one that is
// at least eight bytes long, since messages cut, wrap and escape what they quote.
// Add names and paths to a message after masking it.
func (s *Secrets) Mask(text string) string {
	c := byShape(text, false)
	s.hideIn(c)
	return c.String()
}

// MaskError returns an error with masked text that errors.Is and errors.As see through.
func (s *Secrets) MaskError(err error) error {
	if err == nil {
		return nil
	}
	return &maskedError{text: s.Mask(err.Error()), cause: err}
}

// hideIn hides the known values in c. It slides a window over the text once for each piece length, and there are at
// most minLongFragment lengths.
func (s *Secrets) hideIn(c *markedText) {
	for length, pieces := range s.forms {
		if length == minFragment || length == minLongFragment {
			pieces = sharedPieces(c.text, pieces, length)
		}
		for i := 0; i+length <= len(c.text); i++ {
			if pieces.Has(c.text[i:i+length]) && (length >= shortValue || isWord(c.text, i, i+length)) {
				c.hide(i, i+length)
			}
		}
	}
}

// sharedPieces returns the substrings of that length that occur in both the text and a form. It indexes the text, as a
// message is short and a cluster's Secrets are not.
func sharedPieces(text string, forms sets.Set[string], length int) sets.Set[string] {
	inText, shared := sets.New[string](), sets.New[string]()
	for i := 0; i+length <= len(text); i++ {
		inText.Insert(text[i : i+length])
	}
	for form := range forms {
		for i := 0; i+length <= len(form); i++ {
			if piece := form[i : i+length]; inText.Has(piece) {
				shared.Insert(piece)
			}
		}
	}
	return shared
}

func isWord(text string, from, to int) bool {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	return !inWord(utf8.DecodeLastRuneInString(text[:from])) && !inWord(utf8.DecodeRuneInString(text[to:]))
}
