"""Source choice: ./scripts/benchmark sources"""
