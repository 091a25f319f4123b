package jinja

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"strings"

	"github.com/go-crypt/x/bcrypt"
	"github.com/go-crypt/x/crypt"
)

const (
	cryptDigits = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	maxPassword = 1024
)

func filterPasswordHash(c *call) Value {
	if len(c.text()) > maxPassword {
		panic(c.failf("takes a password of at most %d bytes", maxPassword))
	}
	switch strings.TrimSuffix(c.textArg("hashtype", "sha512"), "_crypt") {
	case "sha512":
		return shaCrypt(c, "$6$", sha512.New)
	case "sha256":
		return shaCrypt(c, "$5$", sha256.New)
	case "bcrypt", "blowfish":
		return bcryptHash(c)
	}
	panic(c.failf("knows the types sha512, sha256 and bcrypt"))
}

func saltArg(c *call, length int) string {
	salt := c.textArg("salt", "")
	if strings.Trim(salt, cryptDigits) != "" {
		panic(c.failf("takes a salt of letters, digits, dots and slashes"))
	}
	for drawing := salt == ""; drawing && len(salt) < length; {
		salt += string(cryptDigits[c.rand.IntN(len(cryptDigits))])
	}
	return salt[:min(len(salt), length)]
}

// shaCrypt is the SHA-crypt scheme of crypt(3). The library cannot be cancelled, so the cost is charged up front.
func shaCrypt(c *call, prefix string, newHash func() hash.Hash) string {
	const usualRounds, stepsPerRound = 5000, 6
	password, salt, rounds := []byte(c.text()), saltArg(c, 16), max(c.intArg("rounds", usualRounds), 1000)
	c.tick(min(rounds, MaxSteps) * (stepsPerRound + 2*(len(password)/bytesPerStep)))
	key := crypt.KeySHACrypt(newHash, password, []byte(salt), rounds)
	return prefix + pick(rounds == usualRounds, "", fmt.Sprintf("rounds=%d$", rounds)) + salt + "$" + string(key)
}

func bcryptHash(c *call) string {
	const stepsPerRound, saltLength = 1000, 22
	cost := c.intArg("rounds", 12)
	salt, err := bcrypt.Base64Decode([]byte(saltArg(c, saltLength)))
	if err != nil || len(salt) != 16 || cost < 4 || cost > 31 {
		panic(c.failf("needs a salt of %d characters for bcrypt, and from 4 to 31 rounds", saltLength))
	}
	c.tick(stepsPerRound << min(cost, 20))
	key, err := bcrypt.Key([]byte(c.text()), salt, cost)
	c.must(err)
	return fmt.Sprintf("$%s$%02d$%s%s", c.textArg("ident", "2b"), cost, bcrypt.Base64Encode(salt), key)
}
