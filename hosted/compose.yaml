# What `coworld build` builds: one image for both games and their bundled players.
services:
  cogmatch:
    image: cogmatch-hosted:local
    platform: linux/amd64
    build:
      context: ..
      target: hosted
