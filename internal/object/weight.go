package object

import (
	"errors"
	"fmt"
)

// MaxDocumentWeight bounds the weight of one document where memory is shared with others, as in the operator.
const MaxDocumentWeight = 400_000

// Limits on the weight of what a command reads. docs/reference/repositories.md lists them for users.
const (
	// MaxInputWeight is for one document, which a parser keeps in memory whole. A List of ordinary objects reaches it
	// at about 30 MiB.
	MaxInputWeight = 2_000_000
	// MaxTotalWeight is for one file, and for all that one build reads.
	MaxTotalWeight = 10_000_000
)

// ErrTooHeavy is wrapped by every error about a weight limit.
var ErrTooHeavy = errors.New("too many keys and values")

// CheckWeight returns the weight (see Weigh) of a YAML or JSON text, and rejects a text that would cost too much to
// parse. Call it before parsing any text from a user.
func CheckWeight[T string | []byte](text T) (int, error) {
	total, heaviest := Weigh(text)
	if heaviest > MaxInputWeight {
		return total, fmt.Errorf("%w: a document is over the limit of about %d; split it", ErrTooHeavy, MaxInputWeight)
	}
	return total, CheckTotalWeight(total)
}

// CheckTotalWeight checks only MaxTotalWeight. Use it for a sum of weights, or a generated list that users cannot
// split.
func CheckTotalWeight(total int) error {
	if total > MaxTotalWeight {
		return fmt.Errorf("%w: they add up to more than the limit of about %d; read fewer objects at once", ErrTooHeavy,
			MaxTotalWeight)
	}
	return nil
}

// Weigh returns an upper bound on the keys and values in a YAML or JSON text, in total and in its largest document, by
// counting punctuation. A parser needs some 200 bytes for each, so the text's length is a poor measure of its cost.
func Weigh[T string | []byte](text T) (total, heaviest int) {
	endsWord := func(i int) bool { return i >= len(text) || text[i] <= ' ' || text[i] >= 0x80 }
	before := 0
	for i := range len(text) {
		switch text[i] {
		case ':', ',', '?':
			total += 2
		case '[', '{':
			total++
		case '-':
			if !endsWord(i + 1) {
				continue
			}
			if total++; i >= 3 && string(text[i-3:i]) == "\n--" && (i+1 == len(text) || text[i+1] <= ' ') {
				heaviest, before = max(heaviest, total-before), total
			}
		}
	}
	return total, max(heaviest, total-before)
}
