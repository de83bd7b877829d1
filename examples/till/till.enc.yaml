payments:
    apiKey: ENC[AES256_GCM,data:61z/Jonfe9ZsZjGGX9wFpA+AoXg=,iv:oODRKQ7h1pC/rLoKsduS+9YVxzLbX9lLoXaGpMrNCz0=,tag:V47BQ6scr/5MqMOtKRz3NQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBtczNDcU9ZRUpRdGVQM3N5
            SDlaTGlmSTlKdmVCVmY2bktiNC9FMWNhNUhzCnZMYnJxTGZPVEVpZmJqaGY2ZmFw
            a3BONGorMDVlaEpDUDVLUnBJZmkyazQKLS0tIFJkMFJyYnB3bnlHajFPdHRPZjl0
            QVI1Q3EwUkIrZVBPR012VzlNQ1RhVXMKSgQLsU4HcJWuubN+4PGWfzJHz5PKlRG1
            ZP+aS7JHAf+G6e1iNmwwnwXROaDSWWq9pLpcWwE+kSa/ulRM5oHN/w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1m06zjy7w8jyhz99g2pn38gpmcyltw282d2cnxjpew7ennycku92qn4ac8k
    lastmodified: "2026-12-30T00:05:55Z"
    mac: ENC[AES256_GCM,data:rKxZ/lUrmGFC7NFIx0jXGvCpSGnHPzRSWuXh5iLi+EUyed/nHOE351kt8GdDE/KNaxlk6ZIvT5x2JDZrQyzDtLNEV1P7M+oh3hxJNI6WjPruuWzC3Xdqkr7iV2qDE3+OkDCVEL0bVX3iOrOWgvL5iKWo6aASNfUm0iaEmzkWFdE=,iv:uV/bOiolNzsd1eNuRAv/B1/NMAIQPVKoKxsjgtmN4w8=,tag:hvs57ELN1jppvtczraY3nw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
