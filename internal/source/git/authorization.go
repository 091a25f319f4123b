package git

import (
	"cmp"
	"encoding/base64"
	"strings"
)

// authorization returns the Authorization header for a host, or "". Most hosts accept a token as the password of any
// user. The exceptions are recognized by the token's prefix, which overrides the user name in a copied clone URL.
func (c Credentials) authorization(host string) string {
	user, token := c.Username, c.Password
	switch {
	case token == "" && c.BearerToken != "":
		return "Bearer " + c.BearerToken
	case token == "" && user == "":
		return ""
	case strings.HasPrefix(token, "BBDC-"):
		// Bitbucket Data Center accepts project and repository tokens only as bearer tokens.
		return "Bearer " + token
	case !strings.EqualFold(strings.TrimPrefix(host, "www."), "bitbucket.org"):
	case strings.HasPrefix(token, "ATAT"):
		// A person's API token. Their e-mail address, which Bitbucket's REST API wants with it, does not work for Git.
		user = "x-bitbucket-api-token-auth"
	case strings.HasPrefix(token, "ATCT") || user == "":
		// An access token of a repository, a project or a workspace, or one from OAuth.
		user = "x-token-auth"
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(cmp.Or(user, "git")+":"+token))
}
