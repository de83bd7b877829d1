apiVersion: v2
name: till
description: A shop's till
version: 1.0.0
